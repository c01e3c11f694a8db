"""The real policy worker, which kills itself when it has merged and not yet said so."""

import os
import signal

from wavelease.settings import Settings
from workers.policy.delivery import moves
from workers.policy.worker import PolicyWorker

merge = moves.merge


def merge_and_die(*args):
    merge(*args)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    moves.merge = merge_and_die
    PolicyWorker(Settings.load()).run()
