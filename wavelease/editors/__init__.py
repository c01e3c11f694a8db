"""Wavelease in an editor: the stdio bridge to the MCP tools, and the files that register it."""
