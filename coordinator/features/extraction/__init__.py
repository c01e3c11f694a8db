"""Turns specifications, papers and tables into claims whose quotes are checked by code."""
