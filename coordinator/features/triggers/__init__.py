"""Plans that start by themselves. `firing.py` is what all causes have in common."""
