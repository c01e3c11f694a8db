"""The HTTP door. It holds no rules: each route hands its caller to one operation."""
