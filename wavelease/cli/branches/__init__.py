"""A run's branch, in the user's own clone."""
