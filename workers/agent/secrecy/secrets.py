"""The secrets that one attempt has been given, or can read."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from wavelease.base.decoding import decode
from wavelease.errors import PlanError
from wavelease.git.git import GitError
from workers.agent.checkout.leftovers import is_cache
from workers.agent.process.output import Masker
from workers.agent.secrecy import values
from workers.folders import read_if_plain
from workers.git.objects import Objects

_LARGEST_FILE = 1_000_000
# A file with more random values holds data, such as ids. There, only a name makes one a secret.
_MOST_IN_A_FILE = 300


class Secrets:
    def __init__(self, masked: Iterable[str]) -> None:
        self.mask = Masker(masked)
        """For what is shown. It hides these values too, however ordinary they are."""
        self.redact = Masker([])
        """For what is acted on, where an ordinary value must stay as it is."""
        self.texts: Mapping[str, str] = {}
        """Each way to write each secret, and what it is."""
        self.blobs: Mapping[bytes, str] = {}
        """The git ids of secret files that are not text."""
        self._base: tuple[Objects, str] | None = None
        self._logins: dict[Path, int] = {}

    def __bool__(self) -> bool:
        return bool(self.texts or self.blobs)

    def spare_those_in(self, repository: Objects, commit: str) -> None:
        self._base = repository, commit

    def add_variables(self, variables: Mapping[str, str], are_logins: bool = False) -> None:
        found = {
            secret: name
            for name, value in variables.items()
            for secret in values.in_variable(name, value)
        }
        self._add(found, are_logins)

    def add_copies(self, tree: Path, names: Sequence[str]) -> None:
        found: dict[str, str] = {}
        for file in (file for name in names for file in _files(tree / name)):
            found |= self._in_copy(file, str(file.relative_to(tree)))
        self._add(found, are_logins=False)

    def add_logins(self, files: Iterable[Path]) -> None:
        """A folder is a cloud's, or that of a subscription's copy."""
        found = (
            file
            for one in files
            for file in (one, *one.glob("credentials"), *one.glob("login/*.json"))
        )
        self._logins |= {file.resolve(): 0 for file in found if file.is_file()}
        self.refresh()

    def refresh(self) -> None:
        """A login may have been renewed."""
        for file, known in self._logins.items():
            with suppress(OSError):
                if (changed := file.stat().st_ctime_ns) != known:
                    self._logins[file] = changed
                    text = read_if_plain(file).decode(errors="replace")
                    self._add(_in_text(text, f"the login {file.name}"), are_logins=True)

    def _in_copy(self, file: Path, label: str) -> dict[str, str]:
        if not 0 < file.stat().st_size <= _LARGEST_FILE:
            return {}
        content = file.read_bytes()
        try:
            return _in_text(decode(content, None), label)
        except PlanError:
            blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest().encode()
            self.blobs = {**self.blobs, blob: label}
            return {}

    def _add(self, found: Mapping[str, str], are_logins: bool) -> None:
        # To search a large repository takes seconds, and it would not hold a model's own key.
        doubtful = frozenset(one for one in found if not (are_logins and values.is_random(one)))
        held = _held(*self._base, doubtful) if self._base and doubtful else set()
        new = {form: found[one] for one in found.keys() - held for form in values.forms(one)}
        self.texts = {**new, **self.texts}
        self.mask.add(new)
        self.redact.add(new)


def _in_text(text: str, label: str) -> dict[str, str]:
    found = {secret: name for name, secret in values.in_file(text)}
    if len(found) > _MOST_IN_A_FILE:
        found = {secret: name for secret, name in found.items() if values.names_a_secret(name)}
    return {secret: f"{name} in {label}" if name else label for secret, name in found.items()}


@lru_cache(maxsize=256)
def _held(repository: Objects, commit: str, wanted: frozenset[str]) -> set[str]:
    options = ("--text", "--only-matching", "-h", "--fixed-strings", "-f", "-")
    try:
        found = repository.git("grep", *options, commit, stdin=os.fsencode("\n".join(wanted)))
    except GitError as error:
        if error.status != 1:
            raise
        return set()
    matches = "\n".join(set(found.split("\n")))
    return {one for one in wanted if one in matches}


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and not is_cache(path):
        for child in path.iterdir():
            yield from () if child.is_symlink() else _files(child)
