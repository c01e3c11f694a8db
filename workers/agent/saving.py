"""Gets an attempt's work into the repository, under the attempt's own ref."""

from collections.abc import Callable
from contextlib import suppress

from wavelease import refs
from wavelease.report import Outcome
from workers.agent.ending import Ending
from workers.git.mirror import Mirror, RemoteError

_UNSENT = "refs/unsent"


def save(mirror: Mirror, attempt_id: str, commit: str, try_again: Callable[[], bool]) -> None:
    """If the repository stays away, the work is kept in the mirror and sent later."""
    ref = refs.attempt(attempt_id)
    while True:
        try:
            return mirror.push({ref: commit})
        except RemoteError as error:
            if not try_again():
                mirror.git("update-ref", f"{_UNSENT}/{attempt_id}", commit)
                kept = f"its work is kept on the worker, which will send it to {ref}"
                raise Ending(Outcome.DEFERRED, f"{error}; {kept}") from None


def send_leftovers(mirror: Mirror) -> None:
    """Nothing packs the mirror's refs, so these are files."""
    for ref in (mirror.folder / _UNSENT).glob("att_*"):
        with suppress(RemoteError, FileNotFoundError):
            mirror.push({refs.attempt(ref.name): ref.read_text().strip()})
            ref.unlink()
