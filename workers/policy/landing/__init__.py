"""Puts an attempt's change on its run's branch, at most once."""
