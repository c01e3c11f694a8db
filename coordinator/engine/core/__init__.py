"""One change to a scope, and the rules, queries and hooks that every part of the engine uses."""
