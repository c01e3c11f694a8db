"""The process behind `wavelease policy`."""

from wavelease.server import run_server
from workers.policy.worker import PolicyWorker

run_server(lambda settings: PolicyWorker(settings).run())
