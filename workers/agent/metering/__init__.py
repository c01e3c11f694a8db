"""What model calls cost, and what an attempt may still spend."""
