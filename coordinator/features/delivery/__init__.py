"""From a run's branch to production. `course.py` tells the whole story."""
