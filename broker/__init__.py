"""Everything that lives in Redis: Celery's queues and the path leases. All of it can be rebuilt."""
