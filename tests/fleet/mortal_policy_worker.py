"""The real policy worker, which kills itself once before and once after each kind of commit."""

import os
import signal
import sys
from pathlib import Path

from sqlalchemy import event

from coordinator.engine.core.change import Change
from wavelease.settings import Settings
from workers.policy.worker import PolicyWorker

EVENTS = ("decision.raised", "run.running", "run.extended")
record = Change.record


def die_once(name):
    note = Path(sys.argv[1], name)
    if not note.exists():
        note.touch()
        os.kill(os.getpid(), signal.SIGKILL)


def record_and_arm(change, run, kind, *args):
    record(change, run, kind, *args)
    if kind in EVENTS:
        event.listen(change.session, "before_commit", lambda _: die_once(f"before {kind}"))
        event.listen(change.session, "after_commit", lambda _: die_once(f"after {kind}"))


if __name__ == "__main__":
    Change.record = record_and_arm
    PolicyWorker(Settings.load()).run()
