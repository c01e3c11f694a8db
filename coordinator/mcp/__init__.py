"""The MCP doors. They hold no rules: each tool hands its caller to one operation."""
