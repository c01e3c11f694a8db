"""Reads an agent's change out of its repository."""
