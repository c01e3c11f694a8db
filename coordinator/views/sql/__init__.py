"""A caller's own SQL. It runs on a private copy of what they may see, and never on the database.

There a single SELECT could change its own role or tenant. The copy holds nothing to hide, and gives
one dialect on both databases.
"""
