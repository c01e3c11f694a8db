"""Screenshots and artifacts, stored by the hash of their content."""
