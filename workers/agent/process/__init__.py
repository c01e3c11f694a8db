"""Starts and ends an attempt's processes, and reads what they print."""
