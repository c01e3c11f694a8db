"""Has a forked policy worker kill itself, once at each step that a test has armed."""

import os
import signal
import threading
from pathlib import Path

from sqlalchemy import event

from coordinator.features.delivery.merge import after_merge, orders, results, together
from workers.policy.delivery import batches, moves

AFTER = {
    "a batch's push": (batches, "build"),
    "the merge": (moves, "merge"),
    "clearing a batch away": (batches, "clear_away"),
}
AFTER_THE_COMMIT = {
    "the record of a batch": (together, "built"),
    "a claim": (orders, "merge"),
    "the record of the merge": (results, "record"),
    "a member's record": (after_merge, "merged"),
}
STEPS = [*AFTER, *AFTER_THE_COMMIT, "the last claim"]
_doomed = threading.Lock()


def arm(folder, steps):
    folder.mkdir()
    for step in steps:
        (folder / step).touch()


def prepare():
    for step, (module, name) in {**AFTER, **AFTER_THE_COMMIT}.items():
        setattr(module, name, _mortal(step, getattr(module, name)))
    merge = moves.merge
    moves.merge = lambda *args: _die() if _takes("the last claim") else merge(*args)


def _mortal(step, function):
    def call(*args, **options):
        result = function(*args, **options)
        is_the_leaders = step == "a member's record" and "quietly" not in options
        if not is_the_leaders and _takes(step):
            _die() if step in AFTER else event.listen(args[0].session, "after_commit", _die)
        return result

    return call


def _takes(step):
    """A process dies at one step. A thread that reaches another waits for that."""
    if not (note := Path(os.environ["ARMED"], step)).exists():
        return False
    _doomed.acquire()
    note.unlink()
    return True


def _die(*_):
    os.kill(os.getpid(), signal.SIGKILL)
