"""The worker's calls to the coordinator."""
