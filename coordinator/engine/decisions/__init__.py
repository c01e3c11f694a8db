"""Asking a person, and acting on the answer."""
