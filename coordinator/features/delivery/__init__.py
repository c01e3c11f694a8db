"""From a run's branch to production. `next_step.py` tells the whole story."""
