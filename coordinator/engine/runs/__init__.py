"""What callers do to a whole run: submit, steer and extend it."""
