"""How people steer tasks: messages, follow-ups, edits, takeovers and `sync`."""
