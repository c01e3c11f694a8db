"""The Celery workers: agent workers run attempts, and the policy worker lands their changes."""
