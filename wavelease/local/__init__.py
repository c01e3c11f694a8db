"""The local stack: the same parts that a fleet runs, as processes on this machine."""
