"""An initiative's backlog, and the suggestions that wait for a person before they change it."""
