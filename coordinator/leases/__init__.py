"""Leases as SQL records them and Redis decides them."""
