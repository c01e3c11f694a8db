"""Each operation of the HTTP API, declared once. Its route and both clients bind to that."""
