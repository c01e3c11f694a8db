"""The process behind `wavelease db`."""

from wavelease.server import loading, run_server

with loading():
    from coordinator.store.commands import main

run_server(main)
