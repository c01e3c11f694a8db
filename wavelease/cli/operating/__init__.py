"""Commands for those who operate a fleet."""
