"""Reads that span the engine and the features: reports, the board, metrics and timelines."""
