"""Everything that waits for a person: one table, one inbox, one audit trail."""
