"""The policy worker's job on a trigger: fire what is due, and look at the forge."""
