"""Hosted runs: an editor's agent drives them, and nothing is published, checked out or landed."""
