"""Commands that start, follow, steer and deliver runs."""
