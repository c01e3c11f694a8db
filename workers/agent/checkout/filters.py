"""Files that git stores through a filter, such as git-crypt's. Their own bytes are never stored.

The worker runs no filter. One that `setup` has configured is run inside the attempt.
"""

import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from wavelease.base.text import listed
from workers.agent.checkout.agent_repo import AgentRepo
from workers.agent.checkout.copies import Text, copies, texts_of
from workers.agent.checkout.worktree import Worktree, quoted_line
from workers.git.changes import FILE_MODES, Change, index_entry
from workers.git.mirror import names
from workers.git.objects import joined

RunInside = Callable[[str, bytes], str | None]
"""Runs a command in the attempt, with this input. Gives its output, or None if it failed."""

_EMPTY_BLOB = b"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


@dataclass(frozen=True)
class Unlocked:
    """What `setup` has done about filters."""

    config: Mapping[str, str] = field(default_factory=dict)
    blobs: Mapping[bytes, bytes] = field(default_factory=dict)
    """The id of the bytes that it left in each filtered file."""
    texts: Sequence[Text] = ()


@dataclass
class Filtered:
    entries: list[bytes] = field(default_factory=list)
    """To put in the place of the files' own bytes."""
    refused: dict[bytes, str] = field(default_factory=dict)
    """The edits that are left out, each with why."""

    def problems(self) -> list[str]:
        reasons: dict[str, list[bytes]] = {}
        for path, reason in self.refused.items():
            reasons.setdefault(reason, []).append(path)
        return [f"{reason}: {listed(names(paths))}" for reason, paths in reasons.items()]


class Filters:
    def __init__(self, repo: AgentRepo, files: Worktree, given: Worktree) -> None:
        """`given` has the index from before the attempt, and so the rules from before it."""
        self._repo = repo
        self._files = files
        self._given = given

    def unlocked(self, changes: list[Change]) -> Unlocked:
        drivers = self._drivers(changes)
        files = (change for change in changes if change.new_mode in FILE_MODES)
        blobs = {change.path: change.new_id for change in files if change.path in drivers}
        secret = (blobs[path] for path in blobs if "lfs" not in drivers[path])
        return Unlocked(_filter_config(self._repo), blobs, texts_of(self._repo, secret))

    def apply(
        self, changes: list[Change], tree: str, unlocked: Unlocked, run: RunInside | None
    ) -> Filtered:
        """`changes` lead to `tree`."""
        found, edited = Filtered(), list[Change]()
        stored = {change.old_id for change in changes}
        drivers = self._drivers(changes, tree)
        copied = self._copied(changes, drivers, unlocked)
        for change in changes:
            path = change.path
            if change.new_id in stored:
                continue
            if change.new_id == unlocked.blobs.get(path):
                mode = change.new_mode if change.old_mode in FILE_MODES else change.old_mode
                found.entries.append(index_entry(mode, change.old_id, path))
            elif path in drivers and change.new_mode in FILE_MODES:
                if reason := self._refusal(*drivers[path], unlocked):
                    found.refused[path] = reason
                else:
                    edited.append(change)
            elif path in copied:
                found.refused[path] = "it copied a filtered file to where no filter applies"
        cleaned = self._cleaned(edited, {drivers[one.path][1] for one in edited}, run)
        for change in edited:
            if blob := cleaned.get(change.path):
                found.entries.append(index_entry(change.new_mode, blob, change.path))
            else:
                driver = drivers[change.path][1]
                found.refused[change.path] = f"the git filter {driver} could not be run on"
        found.entries += [change.old_entry for change in changes if change.path in found.refused]
        return found

    def _copied(
        self, changes: list[Change], drivers: dict[bytes, tuple[str, str]], unlocked: Unlocked
    ) -> set[bytes]:
        """The unfiltered files that may hold a filtered file's text."""
        secret = [one for one in changes if "lfs" not in drivers.get(one.path, ("lfs",))]
        plain = [one for one in changes if one.new_mode in FILE_MODES and one.path not in drivers]
        present = [one.new_id for one in secret if one.new_mode in FILE_MODES]
        if len(present) < len(secret) and _filter_config(self._repo) != unlocked.config:
            # It has unlocked a file by itself and removed it, so we never saw that text.
            return {one.path for one in plain}
        whole = {*unlocked.blobs.values(), *present} - {_EMPTY_BLOB}
        texts = [*unlocked.texts, *texts_of(self._repo, present)]
        return {
            *(one.path for one in plain if one.new_id in whole),
            *copies(self._repo, plain, texts),
        }

    def _refusal(self, before: str, now: str, unlocked: Unlocked) -> str | None:
        if "lfs" in (before, now):
            return "it edited files kept in Git LFS"
        if before and before != now:
            return f"it took away the git filter {before}, which would store in the clear"
        if not any(unlocked.config.get(f"filter.{now}.{key}") for key in ("clean", "process")):
            return f"it edited files that need the git filter {now}, which `setup` must configure"
        if _filter_config(self._repo) != unlocked.config:
            return f"it changed the git filters that `setup` configured, and {now} is needed for"
        return None

    def _cleaned(
        self, edited: list[Change], drivers: Iterable[str], run: RunInside | None
    ) -> dict[bytes, bytes]:
        if not (edited and run):
            return {}
        # Unless it is required, a filter that fails passes the bytes on as they are.
        required = [part for name in drivers for part in ("-c", f"filter.{name}.required=true")]
        command = shlex.join(["git", *required, "hash-object", "-w", "--stdin-paths"])
        paths = [change.path for change in edited]
        blobs = (run(command, b"".join(map(quoted_line, paths))) or "").encode().split()
        self._repo.take_new_objects()
        return dict(zip(paths, blobs, strict=True)) if len(blobs) == len(paths) else {}

    def _drivers(
        self, changes: list[Change], tree: str | None = None
    ) -> dict[bytes, tuple[str, str]]:
        """For each filtered file, its filter before the attempt and now."""
        files = (one for one in changes if {one.old_mode, one.new_mode} & set(FILE_MODES))
        paths = [change.path for change in files]
        if not paths:
            return {}
        before, now = _attributes(self._given, paths, "--cached"), _attributes(self._files, paths)
        if tree and any(path.endswith(b".gitattributes") for path in paths):
            its_own = self._files.with_empty_index()  # It may be a stash's, or another worktree's.
            its_own.git("read-tree", tree)
            now |= _attributes(its_own, paths, "--cached")
        return {path: (before.get(path, ""), now.get(path, "")) for path in before | now}


def _attributes(files: Worktree, paths: list[bytes], *options: str) -> dict[bytes, str]:
    found = files.git.fields("check-attr", *options, "-z", "--stdin", "filter", stdin=joined(paths))
    pairs = zip(found[::3], map(os.fsdecode, found[2::3]), strict=True)
    return {path: name for path, name in pairs if name not in ("unspecified", "unset", "set", "")}


def _filter_config(repo: AgentRepo) -> dict[str, str]:
    return {key: value for key, value in repo.config.items() if key.startswith("filter.")}
