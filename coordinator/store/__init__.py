"""SQL, the only truth: the tables, their migrations, and transactions on SQLite or PostgreSQL."""
