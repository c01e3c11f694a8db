"""The process behind `wavelease serve`."""

from wavelease.server import loading, run_server

with loading():
    from coordinator.server import main

run_server(main)
