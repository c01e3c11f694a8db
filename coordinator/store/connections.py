"""The settings and the database, which is all that the code below the engine works with."""

from coordinator.store.database import Database
from wavelease.settings import Settings


class Connections:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database)
