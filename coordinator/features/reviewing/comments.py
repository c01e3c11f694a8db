"""What a reader notes: viewed marks, and comments, which go to their author as one message."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import delete

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.features.reviewing import hunks, reading
from coordinator.features.talking import choosing, telling
from coordinator.store.tables import Diff, DiffFile, LineComment, Run, Task, Viewed
from wavelease.api.talking import MAX_MESSAGE
from wavelease.base.text import headline
from wavelease.errors import Code, WaveleaseError, invalid


def mark(
    backend: Backend, principal: Principal, run_id: str, diff_id: str, position: int, viewed: bool
) -> None:
    with _changing(backend, principal, run_id, diff_id) as (change, run, diff):
        file = _file(change, diff, position)
        its = {"run_key": run.key, "actor": principal.actor}
        its["file"] = reading.mark_of(file.path, file.content)
        change.session.execute(delete(Viewed).filter_by(**its))
        if viewed:
            change.session.add(Viewed(tenant=run.tenant, **its))


def add(
    backend: Backend,
    principal: Principal,
    run_id: str,
    diff_id: str,
    place: tuple[int, int | None],
    text: str,
) -> None:
    """`place` is the file's position, and the line."""
    with _changing(backend, principal, run_id, diff_id) as (change, run, diff):
        file, line = _file(change, diff, place[0]), place[1]
        comment = _draft(change, principal, run, diff, text, file.commits)
        shown = {one.number: one.text for one in hunks.lines_of(file.hunks)}
        if line is not None and line not in shown:
            message = f"The diff of {file.path} has no line {line}. A removed line is like -12."
            raise invalid(message)
        comment.path, comment.content, comment.line = file.path, file.content, line
        comment.quoted = headline(shown[line], 120) if line else ""
        _message([*_drafts(change, principal, run, comment.author), comment])
        change.session.add(comment)


def remove(backend: Backend, principal: Principal, run_id: str, comment_id: int) -> None:
    principal.require(Capability.READ_CONTENT)
    with changing_run(backend, principal, run_id) as (change, run):
        own = delete(LineComment).filter_by(run_key=run.key, actor=principal.actor, is_sent=False)
        change.session.execute(own.filter_by(id=comment_id))


def send(backend: Backend, principal: Principal, run_id: str, diff_id: str, remark: str) -> None:
    """A remark on the whole goes to each author who gets comments, or else to the latest."""
    with _changing(backend, principal, run_id, diff_id) as (change, run, diff):
        choosing.require_steerable(change, principal, run)
        drafts = _drafts(change, principal, run)
        for author in list(dict.fromkeys(one.author for one in drafts)) or [""]:
            theirs = [one for one in drafts if one.author == author]
            if remark.strip() or not theirs:
                theirs.insert(0, _draft(change, principal, run, diff, remark))
            task = choosing.named(change, run, author or theirs[0].author)
            task = telling.say_as(change, principal, task, _message(theirs))
            for one in theirs:
                one.is_sent, one.author = True, task.alias
            change.session.add_all(theirs)


@contextmanager
def _changing(
    backend: Backend, principal: Principal, run_id: str, diff_id: str
) -> Iterator[tuple[Change, Run, Diff]]:
    principal.require(Capability.READ_CONTENT)
    with changing_run(backend, principal, run_id) as (change, run):
        yield change, run, reading.find(change.session, run, diff_id)


def _file(change: Change, diff: Diff, position: int) -> DiffFile:
    if file := change.session.get(DiffFile, (diff.id, position)):
        return file
    raise WaveleaseError(Code.NOT_FOUND, "The diff has no such file. Reload the page.")


def _draft(
    change: Change, principal: Principal, run: Run, diff: Diff, text: str, by: Sequence[str] = ()
) -> LineComment:
    """For the conversation that last made one of the commits `by`, or else the run's latest."""
    if not text.strip():
        raise invalid("Write a comment first.")
    if not (authors := reading.authors(change.session, run)):
        raise wrong_state("No model wrote any of this, so a comment would reach nobody.")
    task = next((task for commit in by for task in authors if task.commit == commit), authors[0])
    first = change.session.get_one(Task, task.continues or task.id)
    comment = LineComment(tenant=run.tenant, run_key=run.key, actor=principal.actor, quoted="")
    comment.commit, comment.text = diff.commit, text.strip()
    comment.author, comment.is_sent = first.alias, False
    return comment


def _drafts(
    change: Change, principal: Principal, run: Run, author: str | None = None
) -> list[LineComment]:
    found = reading.comments_of(change.session, principal, run)
    return [one for one in found if not one.is_sent and author in (None, one.author)]


def _message(comments: list[LineComment]) -> str:
    def words(one: LineComment) -> str:
        if one.path is None:
            return one.text
        where = f"{one.path}:{abs(one.line)}" if one.line else one.path
        gone = " (a line that was removed)" * ((one.line or 0) < 0)
        return f"{where}{gone}: {one.text}" + f"\n> {one.quoted}" * bool(one.quoted)

    if len(text := "\n\n".join(map(words, comments))) > MAX_MESSAGE:
        limit = f"A message has at most {MAX_MESSAGE:,} characters"
        raise WaveleaseError(Code.TOO_LARGE, f"{limit}. Send the comments that you have first.")
    return text
