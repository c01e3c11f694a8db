"""What a claim, a heartbeat, a finish and a landing decide, as pure code.

A rule gets rows that are loaded already, and the facts that bear on them. It changes those rows,
and notes in `Effects` all else that follows. It reads no database, no Redis and no clock.
"""
