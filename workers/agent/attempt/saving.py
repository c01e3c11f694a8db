"""Gets an attempt's work into the repository, under the attempt's own ref.

Until that has worked, the mirror keeps a ref of its own to it, and later attempts send it on.
Nothing packs the mirror's refs, so they are plain files.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wavelease.api.report import Outcome
from wavelease.api.wire import Assignment, Trouble
from wavelease.git import refs
from workers.agent.checkout.change.reading import Snapshot
from workers.agent.checkout.checkout import Checkout
from workers.agent.checkout.restoring import saved_commit
from workers.agent.ending import Ending
from workers.git.mirror import Mirror, RemoteError

_being_saved: set[str] = set()


def title(task: Assignment) -> str:
    """Some remotes hold the commits on every ref to the usual convention."""
    return f"chore: save attempt {task.number} of {task.context.task.alias} in run {task.run_id}"


def commit(checkout: Checkout, task: Assignment, snapshot: Snapshot) -> str:
    return saved_commit(checkout.mirror, checkout.start, snapshot, title(task))


def save(mirror: Mirror, attempt_id: str, commit: str, try_again: Callable[[str], bool]) -> None:
    _being_saved.add(attempt_id)
    try:
        note = _folder(mirror, "unsent") / attempt_id
        note.write_text(f"{commit}\n")
        while True:
            try:
                return _send(mirror, note)
            except RemoteError as error:
                if error.declined:
                    kept = f"its work is in {mirror.folder} on the worker, as {commit}"
                    raise Ending(Outcome.FAILED, f"{error}; {kept}") from None
                if error.for_good or not try_again(str(error)):
                    kept = f"the worker will send its work to {refs.attempt(attempt_id)} later"
                    trouble = Trouble.REFUSED if error.for_good else None
                    raise Ending(Outcome.DEFERRED, f"{error}; {kept}", trouble=trouble) from None
    finally:
        _being_saved.remove(attempt_id)


def send_leftovers(mirror: Mirror) -> None:
    for note in _folder(mirror, "unsent").iterdir():
        if note.name not in _being_saved:
            with suppress(RemoteError, FileNotFoundError):
                _send(mirror, note)


def _send(mirror: Mirror, note: Path) -> None:
    try:
        if commit := note.read_text().strip():
            mirror.push({refs.attempt(note.name): commit})
    except RemoteError as error:
        if error.declined:
            note.rename(_folder(mirror, "declined") / note.name)
        raise
    note.unlink(missing_ok=True)


def _folder(mirror: Mirror, name: str) -> Path:
    folder = mirror.folder / "refs" / name
    folder.mkdir(exist_ok=True)
    return folder
