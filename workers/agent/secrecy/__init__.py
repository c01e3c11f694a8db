"""Keeps secrets from leaving an attempt: which values count, and the ways out."""
