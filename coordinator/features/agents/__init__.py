"""What workers and their running agents ask of the coordinator."""
