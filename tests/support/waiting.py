"""Tests wait for a condition, never for a duration."""

import shlex
import sys
import time

import psutil


def until(condition, timeout=90, pause=0.02):
    """It looks less and less often, as each look takes the processor from what it waits for."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < timeout, f"never came true: {condition.__code__}"
        time.sleep(pause + min(waited / 3, 0.6))
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Gates:
    """Holds commands at a named point until the test lets them go."""

    def __init__(self, folder):
        self._folder = folder
        folder.mkdir(exist_ok=True)

    def hold(self, name):
        """A piece of shell that notes its process id, and waits."""
        gate = self._folder / name
        return f"echo $$ >> {gate}.arrived; until [ -e {gate}.open ]; do sleep 0.1; done"

    def arrivals(self, name):
        file = self._folder / f"{name}.arrived"
        return [int(pid) for pid in file.read_text().split()] if file.exists() else []

    def reached(self, name, times=1):
        """Returns the process id of the latest arrival."""
        return until(lambda: self.arrivals(name)[times - 1 :])[-1]

    def release(self, *names):
        for name in names:
            (self._folder / f"{name}.open").touch()

    def detach(self, name):
        """Shell that leaves an orphan at the gate, in its own session and deaf to SIGTERM."""
        new_session = "import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])"
        orphan = [sys.executable, "-c", new_session, "sh", "-c", f"trap '' TERM; {self.hold(name)}"]
        return f"({shlex.join(orphan)} &); "
