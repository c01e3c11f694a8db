"""The process behind `wavelease worker`: `python -m workers.agent SLOTS QUEUE...`."""

import sys

from wavelease.server import loading, run_server

with loading():
    from workers.agent.worker import AgentWorker

run_server(lambda settings: AgentWorker(settings, int(sys.argv[1]), sys.argv[2:]).run())
