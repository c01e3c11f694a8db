"""Commands that make a plan, and what `check` finds out about one."""
