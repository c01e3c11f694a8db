"""Holds the local stack with no terminal: for one run until it has settled, or until `down`."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from wavelease.cli.session import Session
from wavelease.errors import Code, WaveleaseError
from wavelease.local import programs
from wavelease.local.home import Home, Need, file_name, write_private

_READY = b"ready\n"
_TIME_TO_STOP = 120.0


def go_on(session: Session, run_id: str, slots: int | None = None) -> None:
    """From now on, whatever lets this run go on starts it in the background again."""
    if session.stack and session.summary(run_id).dispatch == "fleet":
        write_private(session.stack.home.detached / file_name(run_id), str(slots or ""))
        go_on_if_detached(session, run_id)


def go_on_if_detached(session: Session, run_id: str) -> bool:
    if not (session.stack and (mark := session.stack.home.detached / file_name(run_id)).exists()):
        return False
    need = Need(slots=int(mark.read_text() or 0) or None)
    if not session.stack.others().stays:
        _start(session.stack.home, need, run_id)
    return True


def stay(home: Home, need: Need) -> None:
    _start(home, need)


def down(home: Home) -> bool:
    """Returns whether anything was running for it to end."""

    def holders() -> set[str]:
        return {name for name in home.live_needs() if (home.stoppable / name).exists()}

    ending, give_up = holders(), time.monotonic() + _TIME_TO_STOP
    for name in ending:
        with suppress(OSError):  # It may just have ended.
            os.kill(int((home.stoppable / name).read_text()), signal.SIGTERM)
    while (ending & holders() or (home.running and not home.live_needs())) and (
        time.monotonic() < give_up
    ):
        time.sleep(0.05)
    return bool(ending)


def _start(home: Home, need: Need, *run_id: str) -> None:
    """Returns once the new process holds the stack."""
    with (log := home.logs / "background.log").open("ab") as errors:
        process = subprocess.Popen(
            programs.python(__name__, need.model_dump_json(), *run_id),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
        )
    assert process.stdout is not None
    with process.stdout as said:
        if (reply := said.readline()) != _READY:
            why = reply.decode(errors="replace").strip() or f"see {log}"
            raise WaveleaseError(Code.UNAVAILABLE, f"It cannot go on in the background: {why}")


def _hold(need: Need, run_id: str | None, ready: Callable[[], object]) -> None:
    with Session() as session:
        assert session.stack is not None
        session.stack.require(need)
        session.stack.obey_down()
        if run_id:
            session.work_on([session.take_up(run_id)], need.slots)
            ready()
            session.wait(run_id)
            return
        ready()
        while True:
            time.sleep(0.5)
            session.stack.require(need)


def _main(need: str, run_id: str | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _hold(Need.model_validate_json(need), run_id, lambda: os.write(1, _READY))
    except WaveleaseError as error:
        print(error, file=sys.stderr)
        with suppress(OSError):  # Its starter may have gone.
            os.write(1, f"{error}\n".encode())
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    _main(*sys.argv[1:])
