"""What has been spent, which is known for longer than the runs that spent it."""
