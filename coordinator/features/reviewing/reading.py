"""Puts a diff together with what the checkers have found, and what its reader has noted."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from coordinator.access.loaders import reading_run
from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.reviewing import diffs
from coordinator.store.tables import Commit, Diff, DiffFile, LineComment, Run, Task, Viewed
from wavelease.api.report import Finding
from wavelease.errors import Code, WaveleaseError
from wavelease.plan.roster import Role

# As models write it: `src/a.py:12`, `a.py#L12`, `a.py, line 12`, or only the file.
_PLACE = re.compile(r"([^\s`'\"(),:;#*]{1,500})(?:`?(?::|#L|,? \(?lines? )(\d{1,9}))?")


class Entry(NamedTuple):
    """A file in the tree."""

    position: int
    path: str
    added: int
    removed: int
    is_viewed: bool


class Placed(NamedTuple):
    finding: Finding
    line: int | None
    is_outdated: bool
    """The file has changed since its checker saw it."""


@dataclass
class Shown:
    file: DiffFile
    hunks: str | None
    """None if they are left to be loaded."""
    writers: list[Commit]
    is_viewed: bool
    findings: list[Placed]
    comments: list[LineComment]

    @property
    def comments_in_place(self) -> list[LineComment]:
        """Those whose line numbers count in the same text as this diff's."""
        old, _, new = self.file.content.partition(" ")
        return [
            one
            for one in self.comments
            if one.line
            and one.content
            and (one.content.startswith(old) if one.line < 0 else one.content.endswith(new))
        ]

    @property
    def version(self) -> str:
        noted = self.findings, [(one.id, one.is_sent) for one in self.comments]
        return hashlib.sha256(repr(noted).encode()).hexdigest()[:12]


@dataclass
class Reading:
    diff: Diff
    newer: str | None
    """A later commit of the run's branch."""
    has_an_author: bool
    """A model, who could be sent comments."""
    entries: list[Entry]
    matching: list[Entry]
    files: list[Shown] = field(default_factory=list)
    findings: list[Placed] = field(default_factory=list)
    """Those that name none of its files."""
    comments: Sequence[LineComment] = ()
    """The reader's."""


@dataclass(frozen=True)
class Part:
    """Which files are wanted."""

    first: int = 0
    count: int = 100
    words: str = ""
    """Of their paths."""
    lines: int = 1_500
    """The files beyond so many changed lines are left to be loaded. One alone never is."""


def where_to_begin(backend: Backend, principal: Principal, run_id: str) -> tuple[str | None, str]:
    """The latest commit, and what to compare it with: that which the reader last commented on."""
    with reading_run(backend, principal, run_id, content=True) as (session, run):
        sent = [one.commit for one in comments_of(session, principal, run) if one.is_sent]
        commit = diffs.latest_commit(session, run)
        return commit, sent[-1] if sent and sent[-1] != commit else diffs.BASE


def read(backend: Backend, principal: Principal, run_id: str, diff_id: str, part: Part) -> Reading:
    with reading_run(backend, principal, run_id, content=True) as (session, run):
        diff = find(session, run, diff_id)
        marks = select(Viewed.file).filter_by(run_key=run.key, actor=principal.actor)
        viewed, f = set(session.scalars(marks)), DiffFile
        listing = select(f.position, f.path, f.added, f.removed, f.content).filter_by(
            diff_id=diff.id
        )
        entries = [
            Entry(at, path, added, removed, bool(viewed) and mark_of(path, content) in viewed)
            for at, path, added, removed, content in session.execute(listing.order_by(f.position))
        ]
        matching = [one for one in entries if part.words.casefold() in one.path.casefold()]
        reading = Reading(
            diff, _newer(session, run, diff), bool(authors(session, run)), entries, matching
        )
        reading.comments = comments_of(session, principal, run)
        found = _findings_by_file(session, run, entries) if diff.since != diffs.PARENT else {}
        reading.findings = [
            Placed(one, None, at != diff.commit) for one, _, at in found.get(None, ())
        ]
        wanted = matching[part.first : part.first + part.count]
        reading.files = _shown(session, reading, wanted, part, found)
        session.expunge_all()
        return reading


def find(session: Session, run: Run, version: str) -> Diff:
    """By its id, or by its `version`: if the base moves, its files are numbered anew."""
    diff = session.scalar(select(Diff).filter_by(run_key=run.key, id=version.partition(".")[0]))
    if diff and version in (diff.id, diff.version):
        return diff
    raise WaveleaseError(Code.NOT_FOUND, "This diff has changed, or is gone. Reload the page.")


def authors(session: Session, run: Run) -> list[Task]:
    """The models that have landed something, the latest first."""
    query = select(Task).filter_by(run_key=run.key, role=Role.IMPLEMENTER, waived=False)
    query = query.where(Task.commit.is_not(None), Task.harness.is_not(None))
    return list(session.scalars(query.order_by(Task.position.desc()).limit(1_000)))


def comments_of(session: Session, principal: Principal, run: Run) -> Sequence[LineComment]:
    query = select(LineComment).filter_by(run_key=run.key, actor=principal.actor)
    return session.scalars(query.order_by(LineComment.id)).all()


def mark_of(path: str, content: str) -> str:
    return hashlib.sha256(f"{content} {path}".encode()).hexdigest()


_Found = dict[str | None, list[tuple[Finding, int | None, str | None]]]
"""By path: each with its line, and the commit that its checker saw."""


def _newer(session: Session, run: Run, diff: Diff) -> str | None:
    if diff.since == diffs.PARENT:
        return None
    latest, delivery = diffs.latest_commit(session, run), run.options.has_delivery
    if latest not in (diff.commit, *(one.id for one in diff.commits)):
        return latest
    return diff.tip if diff.tip != diff.commit and not delivery else None


def _shown(
    session: Session, reading: Reading, wanted: list[Entry], part: Part, found: _Found
) -> list[Shown]:
    rows = select(DiffFile).filter_by(diff_id=reading.diff.id).order_by(DiffFile.position)
    left, whole = part.lines, []
    for one in wanted:
        left -= 0 if one.is_viewed else one.added + one.removed + 7
        whole += [one.position] * (part.count == 1 or (left >= 0 and not one.is_viewed))
    texts = rows.with_only_columns(DiffFile.position, DiffFile.hunks)
    hunks = dict(session.execute(texts.where(DiffFile.position.in_(whole))).all())
    files = session.scalars(rows.where(DiffFile.position.in_(one.position for one in wanted)))
    commits = {one.id: one for one in reading.diff.commits}
    ages = {id_: age for age, id_ in enumerate(commits)}

    def show(entry: Entry, file: DiffFile) -> Shown:
        written = ages.get(file.commits[0], 0) if file.commits else 0
        placed = [
            Placed(one, line, ages.get(at or "", len(ages)) > written)
            for one, line, at in found.get(file.path, ())
        ]
        writers = {(c.task or c.committer): c for id_ in file.commits if (c := commits.get(id_))}
        comments = [one for one in reading.comments if one.path == file.path]
        return Shown(
            file,
            hunks.get(file.position),
            list(writers.values()),
            entry.is_viewed,
            placed,
            comments,
        )

    return list(map(show, wanted, files))


def _findings_by_file(session: Session, run: Run, entries: list[Entry]) -> _Found:
    """Of each checker's latest look. A finding goes to the first changed file that it names."""
    query = select(Task).filter_by(run_key=run.key).where(Task.verdict.is_not(None))
    checkers = session.scalars(query.options(undefer(Task.findings)).order_by(Task.position)).all()
    latest = {(one.spec.agent, one.spec.run, one.spec.description): one for one in checkers}
    repeated = {one.recheck_of for one in checkers}
    said = [(f, t) for t in latest.values() if t.id not in repeated for f in t.findings]
    by_name = defaultdict[str, list[str]](list)
    for entry in entries if said else ():
        by_name[entry.path.rpartition("/")[2]].append(entry.path)
    found: _Found = defaultdict(list)
    for finding, checker in said:
        path, line = _place_of(finding.text, by_name)
        found[path].append((finding, line, checker.checked_commit))
    return found


def _place_of(text: str, by_name: dict[str, list[str]]) -> tuple[str | None, int | None]:
    for place in _PLACE.finditer(text):
        named = place[1].rstrip(".").removeprefix("./")
        alike = by_name.get(named.rpartition("/")[2], [])
        fits = [named] if named in alike else [p for p in alike if p.endswith(f"/{named}")]
        is_a_path = place[2] or "." in named or "/" in named  # A plain word may be a file's name.
        if len(fits) == 1 and is_a_path:
            return fits[0], int(place[2]) if place[2] else None
    return None, None
