"""The harness for agents that speak the Agent Client Protocol."""
