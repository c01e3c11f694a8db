"""One change to a scope, and the queries and hooks that every part of the engine uses."""
