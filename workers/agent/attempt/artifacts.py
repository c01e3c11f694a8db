"""Sends the files that a task has declared, or its agent has asked to keep."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from wavelease.api.telemetry import MAX_FILE, TOO_LARGE, Upload
from wavelease.api.wire import Assignment
from wavelease.base import globs, paths
from wavelease.base.text import counted, listed
from wavelease.client import uploads
from wavelease.errors import WaveleaseError
from workers.agent.link.link import Link
from workers.folders import read_plain

_MOST_FILES = 200
_MOST_BYTES = 10 * MAX_FILE

Text = Callable[[str], str]


def send(
    link: Link, task: Assignment, folder: Path, mask: Text, say: Callable[[str], None]
) -> None:
    """What cannot be kept is said in the log, and does not fail the attempt."""
    try:
        asked = link.wanted_artifacts(task.attempt_id) if task.harness else []
        patterns, room = [*task.artifacts, *asked], _MOST_BYTES
        found = dict(sorted(_matching(folder, patterns)))
        if lacking := [p for p in patterns if not any(globs.matches(p, name) for name in found)]:
            say(f"no artifact matches {listed(lacking)}")
        for number, (name, file) in enumerate(found.items()):
            if number == _MOST_FILES or room <= 0:
                left = counted(len(found) - number, "more artifact")
                say(f"{left} not kept: an attempt may have {_MOST_FILES} files, and 200 MB")
                break
            content = os.fsencode(mask(os.fsdecode(read_plain(file, most=MAX_FILE + 1))))
            if max(len(content), file.stat().st_size) > MAX_FILE:
                say(f"the artifact {name} {TOO_LARGE}, and is not kept")
            elif not name.strip():
                say(f"the artifact {name!r} has a blank name, and is not kept")
            else:
                room -= len(content)
                upload = Upload(name=mask(name), content=uploads.encoded(content))
                link.add_artifact(task.attempt_id, upload)
    except (WaveleaseError, OSError, ValueError) as error:
        say(f"its artifacts could not be kept: {error}")


def _matching(folder: Path, patterns: list[str]) -> Iterator[tuple[str, Path]]:
    """No link is followed, so an agent cannot have its worker read outside the checkout."""
    if folder.is_symlink():
        return
    for parent, folders, names in os.walk(folder) if patterns else ():
        here = Path(parent).relative_to(folder)
        folders[:] = [
            name
            for name in folders
            if name != ".git" and any(globs.reaches(p, _named(here / name)) for p in patterns)
        ]
        for file in (Path(parent, name) for name in names):
            name = _named(here / file.name)
            is_plain = file.is_file() and not file.is_symlink()
            if is_plain and any(globs.matches(pattern, name) for pattern in patterns):
                yield name, file


def _named(path: Path) -> str:
    return paths.from_git(os.fsencode(path))
