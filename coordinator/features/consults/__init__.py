"""Questions about an initiative, which a read-only planner on the fleet answers."""
