"""Keeps an attempt to itself: its ports, its imports, and the files that it can see."""
