"""A fresh copy of a migrated database for each test, behind one engine for them all.

An engine keeps the statements that it has compiled, which is a fifth of a short test's time.
"""

import shutil
from contextlib import closing

from coordinator.store import schema
from coordinator.store.database import Database


class SqliteCopy:
    def __init__(self, folder):
        self._template, self._folder = folder / "wavelease.db", folder / "copy"
        _migrate(f"sqlite:///{self._template}")
        self.url = f"sqlite:///{self._folder}/wavelease.db"
        self._database = Database(self.url)

    def afresh(self):
        self._database.close()
        shutil.rmtree(self._folder)
        self._folder.mkdir()
        shutil.copy(self._template, self._folder)
        return self._database


class PostgresCopy:
    def __init__(self, server):
        self._server, self._template = server, server.new_database()
        _migrate(self._template)
        self.url = self.another()
        self._database = Database(self.url)

    def another(self):
        return self._server.new_database(like=self._template)

    def afresh(self):
        self._database.close()
        self._server.new_database(like=self._template, replacing=self.url)
        return self._database


def _migrate(url):
    with closing(Database(url)) as database:
        schema.upgrade(database)
