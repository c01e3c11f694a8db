"""What every forked part finds imported."""

import importlib

from sqlalchemy.orm import configure_mappers

from wavelease.server import loading

with loading():
    for name in (
        *("coordinator.server", "workers.agent.worker", "workers.policy.worker"),
        *("wavelease.cli.operating.servers", "celery.apps.worker", "psycopg"),
        *("wavelease.cli.session", "wavelease.cli.runs.following", "wavelease.cli.runs.views"),
    ):
        importlib.import_module(name)
    configure_mappers()
