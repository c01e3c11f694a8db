"""Starts a coordinator: the API, the reconciler and the metrics."""

import argparse
import ipaddress
import signal
import socket
import threading

import structlog
import uvicorn

from coordinator.access import first_tokens
from coordinator.app import create_backend
from coordinator.doors import create_app
from coordinator.engine.reconcile import Reconciler
from coordinator.features.telemetry import housekeeping
from coordinator.store import backups
from wavelease.base import tracing
from wavelease.local.home import Home
from wavelease.local.ports import listen
from wavelease.settings import Settings

log = structlog.get_logger("coordinator")


def main(settings: Settings) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--metrics-port", type=int, default=0)
    parser.add_argument("--local-socket", type=int, help="serve the local stack on this descriptor")
    arguments = parser.parse_args()
    local = arguments.local_socket is not None
    if local:
        listener = socket.socket(fileno=arguments.local_socket)
    else:
        listener = listen(arguments.host, arguments.port)
    host, port = listener.getsockname()[:2]
    if settings.local_repos is None:
        loopback = ipaddress.ip_address(host).is_loopback
        settings = settings.model_copy(update={"local_repos": loopback})

    tracing.configure("coordinator")
    backend = create_backend(settings)
    backups.upgrade(backend.database, settings)
    first_tokens.adopt_given(backend)
    if local:
        first_tokens.ensure_local(backend, Home(settings.home))
    if arguments.metrics_port:
        from coordinator.views import metrics

        metrics.serve(backend, host, arguments.metrics_port)
    stop = threading.Event()
    reconciler = threading.Thread(target=Reconciler(backend).run, args=(stop,), daemon=True)
    reconciler.start()
    threading.Thread(target=housekeeping.run, args=(backend, stop), daemon=True).start()
    config = uvicorn.Config(
        create_app(backend),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=30,
        timeout_graceful_shutdown=5,
    )
    log.info("serving", host=host, port=port)
    # Uvicorn raises the signal again once it has stopped; by default that would skip what follows.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        uvicorn.Server(config).run([listener])
    finally:
        stop.set()
        reconciler.join(5)
        backend.close()
