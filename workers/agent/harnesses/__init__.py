"""The built-in harnesses, one file each, and what they share."""
