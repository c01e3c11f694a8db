"""The process behind `wavelease worker`: `python -m workers.agent SLOTS QUEUE...`."""

import sys

from wavelease.server import run_server
from workers.agent.worker import AgentWorker

run_server(lambda settings: AgentWorker(settings, int(sys.argv[1]), sys.argv[2:]).run())
