"""Backlog tasks that are assigned to agents, and the thread of comments on each task."""
