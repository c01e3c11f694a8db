"""What callers and the coordinator say to each other, by subject."""
