"""Commands that steer a task while its run is under way, or after it."""
