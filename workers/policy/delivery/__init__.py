"""The policy worker's hands and eyes for a delivery: git, and the forge."""
