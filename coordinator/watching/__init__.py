"""What operators watch a fleet by: metrics, and the audit log."""
