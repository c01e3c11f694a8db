"""Has a forked policy worker kill itself once before and once after each kind of commit."""

import os
import signal
from pathlib import Path

from sqlalchemy import event

from coordinator.engine.core.change import Change

EVENTS = ("decision.raised", "run.running", "run.extended")
record = Change.record


def die_once(name):
    note = Path(os.environ["DEATHS"], name)
    if not note.exists():
        note.touch()
        os.kill(os.getpid(), signal.SIGKILL)


def record_and_arm(change, run, kind, *args):
    record(change, run, kind, *args)
    if kind in EVENTS:
        event.listen(change.session, "before_commit", lambda _: die_once(f"before {kind}"))
        event.listen(change.session, "after_commit", lambda _: die_once(f"after {kind}"))


def prepare():
    Change.record = record_and_arm
