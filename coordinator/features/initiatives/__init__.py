"""Products, and the initiatives that group runs under a charter."""
