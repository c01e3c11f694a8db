"""Finds the workflows that GitHub should run on a pull request's commit, from their files."""

import os
import re
from typing import Any

import yaml

from wavelease.base import globs
from workers.git.mirror import Mirror

_FOLDER = ".github/workflows/"
_LARGEST = 500_000


def expected(
    mirror: Mirror, commit: str, branch: str, base: str | None, changed: list[str]
) -> list[str]:
    """`base` is None for a pull request with conflicts, which starts no workflow."""
    files = {}
    for entry in mirror.git.fields("ls-tree", "-l", "-z", commit, _FOLDER):
        header, _, name = entry.partition(b"\t")
        _, kind, blob, size = header.split()
        if kind == b"blob" and name.endswith((b".yml", b".yaml")) and int(size) <= _LARGEST:
            files[os.fsdecode(name)] = blob
    texts = mirror.blobs(list(files.values()))
    return [name for name, blob in files.items() if _starts(texts[blob], branch, base, changed)]


def _starts(text: bytes, branch: str, base: str | None, changed: list[str]) -> bool:
    try:
        on = yaml.load(text, yaml.BaseLoader)["on"]  # Other loaders read `on` as true.
        events = on if isinstance(on, dict) else dict.fromkeys(_listed(on))
        push, pull = (events.get(name) or {} for name in ("push", "pull_request"))
        # A push is filtered by the paths of its own commits, which are not those of the change.
        filters = {name.removesuffix("-ignore") for name in push}
        on_branches = "push" in events and "paths" not in filters and filters != {"tags"}
        if on_branches and _passes(push, "branches", [branch]):
            return True
        on_commits = "pull_request" in events and "synchronize" in pull.get(
            "types", ["synchronize"]
        )
        return bool(
            base
            and on_commits
            and _passes(pull, "branches", [base])
            and _passes(pull, "paths", changed)
        )
    except (yaml.YAMLError, RecursionError, LookupError, TypeError, AttributeError):
        return True  # It is invalid, and so will report no check.


def _passes(event: dict[str, Any], key: str, names: list[str]) -> bool:
    if key in event:
        return any(_is_matched(event[key], name) for name in names)
    return not (ignored := event.get(f"{key}-ignore")) or not all(
        _is_matched(ignored, name) for name in names
    )


def _is_matched(patterns: str | list[str], name: str) -> bool:
    """The last pattern that fits decides. In GitHub's, `**.js` is any such file at any depth."""
    is_matched = False
    for pattern in _listed(patterns):
        plain = re.sub(r"(^|/)\*\*(?=[^/])", r"\1**/*", pattern.removeprefix("!"))
        if globs.matches(plain, name):
            is_matched = not pattern.startswith("!")
    return is_matched


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
