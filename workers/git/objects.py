"""What can be done with commits and trees alone, with no working tree and no remote."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from wavelease.git.git import Git, GitError
from wavelease.git.squashes import as_if_merged
from workers.git.changes import Change, changes

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


class Objects:
    def __init__(self, folder: Path, git: Git) -> None:
        self.folder = folder
        self.git = replace(git, folder=folder).using(GIT_DIR=folder)

    def contains(self, commit: str, ancestor: str) -> bool:
        if commit == ancestor:
            return True
        return self.git.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None

    def holds(self, commit: str, ancestors: Iterable[str]) -> bool:
        return all(self.contains(commit, ancestor) for ancestor in ancestors)

    def commit(self, tree: str, parent: str | None, message: str, *merged: str | None) -> str:
        parents = (part for one in (parent, *merged) if one for part in ("-p", one))
        return self.git("commit-tree", *parents, tree, stdin=message.encode())

    def tree(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def changed(self, before: str, after: str) -> list[bytes]:
        """Both names of a renamed file count."""
        return [change.path for change in self.changes(before, after)]

    def changes(self, before: str, after: str) -> list[Change]:
        return changes(self.git, before, after)

    def blobs(self, ids: Sequence[bytes]) -> dict[bytes, bytes]:
        output = self.git.raw("cat-file", "--batch", stdin=b"\n".join(ids)) if ids else b""
        contents, at = {}, 0
        for blob in ids:
            begin = output.index(b"\n", at) + 1
            end = begin + int(output[at:begin].split()[2])
            contents[blob], at = output[begin:end], end + 1
        return contents

    def edited(
        self, tree: str, entries: Sequence[bytes], graft: tuple[bytes, str] | None = None
    ) -> str:
        """`tree` with these index entries, and with another tree put in at a path."""
        if not entries:
            return tree
        with TemporaryDirectory(dir=self.folder) as scratch:
            git = self.git.using(GIT_INDEX_FILE=Path(scratch, "index"))
            git("read-tree", tree)
            git("update-index", "-z", "--index-info", stdin=joined(entries))
            if graft:
                git("read-tree", f"--prefix={os.fsdecode(graft[0])}/", graft[1])
            return git("write-tree")

    def apply(self, change: str, parent: str, onto: str) -> tuple[str, list[bytes]]:
        """Merge into the tree of `onto` only what `change` did to its `parent`.

        The other side is made up, with the same parent, so that this holds whatever has happened
        to the history of `onto`. Returns the tree, and the files that conflict.
        """
        other = self.git("commit-tree", "-p", parent, "-m", "merge", f"{onto}^{{tree}}")
        return self.merge(other, change)

    def apply_trees(self, before: str, after: str, onto: str) -> tuple[str, list[bytes]]:
        """As `apply`, for the difference between any two trees or commits."""
        parent = self.commit(f"{before}^{{tree}}", None, "before")
        return self.apply(self.commit(f"{after}^{{tree}}", parent, "after"), parent, onto)

    def merged_by_union(self, tree: str, files: Sequence[bytes]) -> set[bytes]:
        """Those that `tree` gives the attribute `merge=union`."""
        with TemporaryDirectory(dir=self.folder) as scratch:
            git = self.git.using(GIT_INDEX_FILE=Path(scratch, "index"))
            git("read-tree", tree)
            said = git.fields(
                "check-attr", "--cached", "-z", "--stdin", "merge", stdin=joined(files)
            )
        return {name for name, how in zip(said[::3], said[2::3], strict=True) if how == b"union"}

    def merge_in(self, branch: str, base: str, also: Iterable[str] = ()) -> tuple[str, list[bytes]]:
        """As `merge`, for a base that may have taken a part of the branch by a squash."""
        return self.merge(branch, as_if_merged(self.git, base, branch, also))

    def merge(self, ours: str, theirs: str) -> tuple[str, list[bytes]]:
        """The tree, with markers in it where they conflict, and those files."""
        tree, conflicts = _merge(self.git, ours, theirs)
        if not conflicts:
            return tree, []
        # Git reads `merge=union` only from a working tree, so it gets one with just those rules.
        with TemporaryDirectory(dir=self.folder) as scratch:
            (files := Path(scratch, "files")).mkdir()
            git = replace(self.git, folder=files).using(
                GIT_WORK_TREE=files, GIT_INDEX_FILE=Path(scratch, "index")
            )
            git("read-tree", ours)
            if not (rules := git.fields("ls-files", "-z", ":(glob)**/.gitattributes")):
                return tree, conflicts
            git("checkout-index", "-z", "--stdin", stdin=joined(rules))
            return _merge(git, ours, theirs)


def joined(fields: Iterable[bytes]) -> bytes:
    """Input for a command that was given `-z`."""
    return b"".join(field + b"\0" for field in fields)


def _merge(git: Git, ours: str, theirs: str) -> tuple[str, list[bytes]]:
    arguments = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z")
    try:
        return git.fields(*arguments, ours, theirs)[0].decode(), []
    except GitError as error:
        if error.status != 1 or not error.output:
            raise
        tree, *conflicts = filter(None, error.output.split(b"\0"))
        return tree.decode(), conflicts or [b"."]
