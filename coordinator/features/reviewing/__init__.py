"""A run's change as a person reads it: its diff, findings, viewed marks and comments."""
