"""The built-in harnesses, and what they share."""
