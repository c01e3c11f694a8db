"""What a running agent and its worker may ask for, beside heartbeats."""
