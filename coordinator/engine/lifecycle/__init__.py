"""What follows when a task or a run moves, and the transaction in which it does."""
