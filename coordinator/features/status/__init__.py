"""How a run stands, as operations answer it."""
