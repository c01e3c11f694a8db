"""The process behind `wavelease worker`: `python -m workers.agent SLOTS [--local] QUEUE...`."""

import sys

from wavelease.server import loading, run_server

with loading():
    from workers.agent.worker import AgentWorker

slots, local = int(sys.argv[1]), sys.argv[2] == "--local"
run_server(lambda settings: AgentWorker(settings, slots, sys.argv[2 + local :], local).run())
