"""What an attempt may touch, and one file for each way to enforce that."""
