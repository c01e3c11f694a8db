"""The process behind `wavelease db`."""

import json
import sys

from coordinator.store import schema
from coordinator.store.database import Database
from wavelease.server import run_server
from wavelease.settings import Settings


def main(settings: Settings) -> None:
    database = Database(settings.database)
    if sys.argv[1] == "upgrade":
        schema.upgrade(database)
    status = {
        "database": database.url.render_as_string(hide_password=True),
        "revision": schema.current(database),
        "latest": schema.revisions()[0],
    }
    print(json.dumps(status))


run_server(main)
