"""Prints the harnesses that a worker here would have. `wavelease doctor` runs this."""

import json

from wavelease.server import run_server
from wavelease.settings import Settings
from workers.agent.harnesses.service import Harnesses
from workers.agent.isolation.sandbox import find_bubblewrap


def main(settings: Settings) -> None:
    if settings.sandbox:
        find_bubblewrap(settings)
    print(json.dumps([report.model_dump() for report in Harnesses(settings).look()]))


run_server(main)
