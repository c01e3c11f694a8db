"""The agent's repository, read as data.

Git never runs on the agent's `.git`, whose config and hooks could run anything. It runs on a
private copy that has the refs, indexes and objects, and nothing to obey. Whatever a reading stores
stays in that copy, so the mirror, which other attempts can read, gets only what is kept.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from workers.agent.checkout.dot_git import CACHES
from workers.folders import plain_files, read_if_plain
from workers.git.changes import Change
from workers.git.mirror import Mirror
from workers.git.objects import Objects

_COPIED = re.compile(
    r"HEAD|packed-refs|shallow|config|info/attributes|refs/(?!replace/).*(?<!\.lock)"
    r"|(worktrees/[^/]+/)?(index|sharedindex\.\w+)"
    r"|objects/([0-9a-f]{2}/[0-9a-f]{38}|pack/pack-\w+\.(pack|idx))"
)
_ID = re.compile(r"^[0-9a-f]{40}", re.MULTILINE)
_WITH_ITS_TIME = re.compile(rb"([^\0]+)\0  ctime: (\d+):\d+\n(?:  .*\n){4}")
# These say which differences in a file are no edit.
_ABOUT_FILES = ("core.filemode", "core.symlinks", "core.autocrlf")
_PLAIN_VALUE = re.compile("true|false|yes|no|on|off|0|1|input", re.IGNORECASE)

Stamps = dict[str, tuple[int, int, int]]


@dataclass(frozen=True)
class Entry:
    """One of an index."""

    mode: bytes
    object_id: bytes
    unmerged: bool
    overlooked: bool
    """Git does not look at its file: it is outside a sparse checkout, or assumed unchanged."""


@dataclass(frozen=True)
class Move:
    """One line of a reflog."""

    old: str
    new: str
    why: str


def stamps(dot_git: Path) -> Stamps:
    """They differ once anyone has changed the repository."""
    found = {}
    for file in [] if dot_git.is_symlink() else plain_files(dot_git):
        with suppress(FileNotFoundError):
            status = file.lstat()
            found[str(file.relative_to(dot_git))] = (
                status.st_ino,
                status.st_size,
                status.st_mtime_ns,
            )
    return found


class AgentRepo(Objects):
    def __init__(self, mirror: Mirror, dot_git: Path, scratch: Path, found: Stamps) -> None:
        """Only the files in `found` are read. With none, the repository is an empty one."""
        super().__init__(scratch, mirror.git)
        self.git = self.git.using(GIT_NO_REPLACE_OBJECTS="1")
        self.dot_git = dot_git
        self._mirror = mirror
        self._found = found
        self._changes: dict[tuple[str, str], list[Change]] = {}
        for folder in ("refs", "info", "objects/info"):
            (scratch / folder).mkdir(parents=True)
        (scratch / "objects/info/alternates").write_text(f"{mirror.folder / 'objects'}\n")
        self._copy(found)
        if not re.match(r"ref: refs/|[0-9a-f]{40}", self.text("HEAD")):
            (scratch / "HEAD").unlink(missing_ok=True)
            (scratch / "HEAD").write_text("ref: refs/heads/none\n")

    def changes(self, before: str, after: str) -> list[Change]:
        """Each step of a reading asks, and most leave the tree as it is."""
        if (before, after) not in self._changes:
            self._changes[before, after] = super().changes(before, after)
        return list(self._changes[before, after])

    def take_new_objects(self) -> None:
        self._copy({k: v for k, v in stamps(self.dot_git).items() if k.startswith("objects/")})

    def keep(self, wanted: list[str], besides: str) -> None:
        """Give the mirror these trees and commits. It has the tree `besides` already."""
        if wanted := [one for one in wanted if one != besides]:
            request = "\n".join([*wanted, f"^{besides}", ""]).encode()
            options = ("--revs", "--local", "--stdout", "--quiet", "--window=0")
            pack = self.git.raw("pack-objects", *options, stdin=request)
            self._mirror.git("unpack-objects", "-q", stdin=pack)

    def has(self, name: str) -> bool:
        """A file, or a folder with files."""
        return name in self._found or any(one.startswith(f"{name}/") for one in self._found)

    def text(self, name: str) -> str:
        return os.fsdecode(read_if_plain(self.dot_git / name)) if name in self._found else ""

    def ids(self, name: str) -> list[str]:
        """Those that begin the lines of a file such as FETCH_HEAD."""
        return _ID.findall(self.text(name))

    def reflog(self, name: str) -> list[Move]:
        lines = re.findall(r"(?m)^([0-9a-f]{40}) ([0-9a-f]{40}) [^\t\n]*\t?(.*)", self.text(name))
        return [Move(*line) for line in lines]

    def worktrees(self) -> list[str]:
        """The folder in `.git` of each linked worktree."""
        heads = (name for name in self._found if re.fullmatch(r"worktrees/[^/]+/HEAD", name))
        return sorted(name.removesuffix("/HEAD") for name in heads)

    def head(self, file: str = "HEAD") -> str | None:
        target = self.text(file).strip()
        if target.startswith("ref: "):
            return self.refs.get(target.removeprefix("ref: "))
        return next(iter(self.ids(file)), None)

    @cached_property
    def refs(self) -> dict[str, str]:
        """Full names to commits."""
        form = "--format=%(refname) %(objecttype) %(objectname) %(*objecttype) %(*objectname)"
        lines = (line.split(" ") for line in self.git("for-each-ref", form).split("\n"))
        return {one[0]: one[one.index("commit") + 1] for one in lines if "commit" in one}

    @cached_property
    def config(self) -> dict[str, str]:
        if not (file := self.folder / "agents-config").exists():
            return {}
        listing = self.git.maybe("config", "--file", file, "--list", "-z") or ""
        pairs = (entry.partition("\n") for entry in listing.split("\0") if entry)
        return {key: value for key, _, value in pairs}

    def index(self, name: str = "index") -> dict[bytes, Entry] | None:
        if name not in self._found:
            return None
        git = self.git.using(GIT_INDEX_FILE=self.folder / name)
        return read_index(git.fields("ls-files", "-z", "--stage", "-v"))

    def never_seen_on_disk(self) -> set[bytes]:
        """The entries of the index for which git has recorded no file's time."""
        git = self.git.using(GIT_INDEX_FILE=self.folder / "index")
        listing = _WITH_ITS_TIME.findall(git.raw("ls-files", "-z", "--debug"))
        return {path for path, seconds in listing if seconds == b"0"}

    def follow_ignores(self, users: bytes, touched: bool) -> None:
        """From now on, ignore what the agent's own `git status` does, and the user's rules."""
        rules = [CACHES, users]
        if touched:
            if named := self.config.get("core.excludesfile"):
                rules.append(read_if_plain(self.dot_git.parent / os.path.expanduser(named)))  # noqa: PTH111
            rules.append(os.fsencode(self.text("info/exclude")))
            given = [(key, self.config.get(key, "")) for key in _ABOUT_FILES]
            options = [f"{key}={value}" for key, value in given if _PLAIN_VALUE.fullmatch(value)]
            flags = (part for option in options for part in ("-c", option))
            self.git = replace(self.git, options=(*self.git.options, *flags))
        plain = (one.removeprefix(b"\xef\xbb\xbf") for one in rules)
        (self.folder / "info" / "exclude").write_bytes(b"\n".join(plain))

    def _copy(self, found: Stamps) -> None:
        for name in filter(_COPIED.fullmatch, found):
            copy = self.folder / ("agents-config" if name == "config" else name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError, FileExistsError):
                os.link(self.dot_git / name, copy, follow_symlinks=False)
                if copy.is_symlink() or not copy.is_file():  # It was swapped while we looked.
                    copy.unlink()


def read_index(listing: list[bytes]) -> dict[bytes, Entry]:
    """From `ls-files -z --stage -v`."""
    entries = {}
    for line in listing:
        header, _, path = line.partition(b"\t")
        tag, mode, object_id, stage = header.split()
        entries[path] = Entry(mode, object_id, stage != b"0", tag in (b"S", b"s", b"h"))
    return entries
