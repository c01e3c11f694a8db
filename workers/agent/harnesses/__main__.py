"""For `wavelease doctor`: prints the confinement and harnesses that a worker here would have."""

import json
import os

from wavelease.errors import WaveleaseError
from wavelease.server import run_server
from wavelease.settings import Settings
from workers.agent.confinement import levels
from workers.agent.harnesses.service import Harnesses


def main(settings: Settings) -> None:
    harnesses = [report.model_dump() for report in Harnesses(settings, os.environ).look()]
    try:
        confinement = {"ok": True, "detail": levels.proven(settings, os.environ).level}
    except WaveleaseError as error:
        confinement = {"ok": False, "detail": str(error)}
    print(json.dumps({"confinement": confinement, "harnesses": harnesses}))


run_server(main)
