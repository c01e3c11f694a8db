"""The policy worker's jobs: its look at a run, and acting on an answer."""
