"""Who holds which paths and locks, and who waits."""
