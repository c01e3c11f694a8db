"""The process behind `wavelease policy`."""

from wavelease.server import loading, run_server

with loading():
    from workers.policy.worker import PolicyWorker

run_server(lambda settings: PolicyWorker(settings).run())
