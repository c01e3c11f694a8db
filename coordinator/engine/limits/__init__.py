"""What keeps a ready task from starting: others' leases, named locks, and ceilings."""
