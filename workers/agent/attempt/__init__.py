"""The steps of one attempt, and what they share."""
