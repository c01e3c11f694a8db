"""The agent worker. It speaks HTTP to the coordinator, and has no database credentials."""
