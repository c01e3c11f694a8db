"""Reads a repository's own agents from its base commit, where no agent can have changed them."""

from collections.abc import Sequence
from functools import lru_cache

from wavelease.errors import PlanError, Problem
from wavelease.git.git import Git
from wavelease.git.repository import local_folder, trees_of

FILES = (".wavelease/agents.yaml", ".cursor/agents.yaml")
_MAX_BYTES = 1_000_000

File = tuple[str, bytes]


def read(repo: str, base: str, files: Sequence[str] = FILES) -> File | None:
    """The name and content of the roster at this branch, tag or commit. Raises `GitError`."""
    if folder := local_folder(repo):
        return _read(Git(folder, timeout=60), base, files)
    return _fetch(repo, base, files)


@lru_cache(maxsize=256)
def read_once(repo: str, commit: str) -> File | None:
    return read(repo, commit)


def _fetch(url: str, base: str, files: Sequence[str]) -> File | None:
    with trees_of(url, base) as git:  # Git then fetches the one file that is read.
        return _read(git, "FETCH_HEAD", files)


def _read(git: Git, base: str, files: Sequence[str]) -> File | None:
    entries = git.fields("ls-tree", "-z", "--full-tree", "--end-of-options", base, *files)
    headers = {name.decode(): header for header, name in (e.split(b"\t") for e in entries)}
    name = next((name for name in files if name in headers), None)
    if name is None:
        return None
    mode, _, blob = headers[name].decode().split()
    if not mode.startswith("100"):
        raise PlanError([Problem("must be a file, not a link or a folder", name)])
    if int(git("cat-file", "-s", blob)) > _MAX_BYTES:
        raise PlanError([Problem("is larger than the limit of 1 MB", name)])
    return name, git.raw("cat-file", "blob", blob)
