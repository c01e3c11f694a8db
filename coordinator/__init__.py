"""The service that owns every run's state. Any number may serve one database and one Redis."""
