"""The model gateway: it keeps the key, meters each call, and admits only those that fit."""
