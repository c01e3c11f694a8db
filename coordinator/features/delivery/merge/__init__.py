"""From a finished branch to a deployment: approval, turn, gate, merge."""
