"""The difference between two trees, path by path, with modes and object ids."""

from dataclasses import dataclass

from wavelease.git.git import Git

ABSENT = b"000000"
GITLINK = b"160000"
SYMLINK = b"120000"
FILE_MODES = (b"100644", b"100755")


@dataclass(frozen=True)
class Change:
    path: bytes
    old_mode: bytes
    new_mode: bytes
    old_id: bytes
    new_id: bytes

    @property
    def old_entry(self) -> bytes:
        return index_entry(self.old_mode, self.old_id, self.path)

    @property
    def new_entry(self) -> bytes:
        return index_entry(self.new_mode, self.new_id, self.path)


def changes(git: Git, before: str, after: str) -> list[Change]:
    """A rename is a deletion and an addition."""
    if before == after:
        return []
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    fields = git.fields("diff-tree", *options, before, after)
    pairs = zip(fields[::2], fields[1::2], strict=True)
    return [Change(path, *header[1:].split()[:4]) for header, path in pairs]


def index_entry(mode: bytes, object_id: bytes, path: bytes) -> bytes:
    """As `update-index --index-info` reads it."""
    return mode + b" " + object_id + b"\t" + path


def removal(path: bytes) -> bytes:
    return index_entry(ABSENT, b"0" * 40, path)
