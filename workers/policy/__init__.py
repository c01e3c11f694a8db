"""The policy worker. It reads SQL afresh for each job, and every job is safe to repeat."""
