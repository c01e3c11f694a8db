"""Stored documents, their text, and their slices."""
