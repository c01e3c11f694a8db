"""What every forked part finds imported and built."""

import importlib
import pkgutil

from sqlalchemy.orm import configure_mappers

import wavelease.cli
from coordinator.mcp.doors import DOORS
from wavelease.api.view import View
from wavelease.base.decoding import decode
from wavelease.server import loading

with loading():
    for name in (
        *("coordinator.server", "workers.agent.worker", "workers.policy.worker"),
        *("celery.apps.worker", "kombu.transport.redis", "psycopg", "wavelease.client"),
        *(f"coordinator.mcp.{door}" for door in DOORS),
        *(one.name for one in pkgutil.walk_packages(wavelease.cli.__path__, "wavelease.cli.")),
    ):
        if name != "wavelease.cli.background":  # It is run as a program.
            importlib.import_module(name)
    configure_mappers()
    decode(b"{}", None)
    for view in (views := [View]):
        view.model_rebuild()
        views += view.__subclasses__()
