"""Programs that the coordinator runs apart from itself, as they can crash, hang or grow."""

import signal
import subprocess
import sys
import threading
from pathlib import Path

from wavelease.base.text import headline
from wavelease.errors import Code, WaveleaseError, invalid

REFUSED = 3
"""The exit status of one that has said why not."""

_AT_ONCE = threading.Semaphore(2)
_PATIENCE = 300


def run(program: str, subject: str, *arguments: str | Path) -> None:
    if not _AT_ONCE.acquire(timeout=_PATIENCE / 5):
        raise WaveleaseError(Code.UNAVAILABLE, "Other sources are being read. Try again.")
    try:
        command = [sys.executable, "-P", "-m", f"{__name__}.{program}", *arguments]
        done = subprocess.run(command, input=b"", capture_output=True, timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        raise WaveleaseError(Code.TOO_LARGE, f"{subject} takes over {_PATIENCE} s.") from None
    finally:
        _AT_ONCE.release()
    if done.returncode == REFUSED:
        raise invalid(f"{subject} {done.stdout.decode().strip()}.")
    if done.returncode == -signal.SIGVTALRM:
        raise invalid(
            f"{subject} takes too long for its size. Its elements may be nested too deep."
        )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if said.startswith("ModuleNotFoundError"):
            said = "install wavelease[extraction] where the coordinator runs"
        why = headline(said, 300) or "its reader has crashed"
        raise invalid(f"{subject} cannot be read: {why.rstrip('.')}.")
