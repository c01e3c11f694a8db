"""Copies out the repository's agent configuration, as it stands at the run's base."""

import os
import posixpath
import re
import shutil
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from wavelease.api.wire import Assignment
from wavelease.harness import ProjectConfig
from wavelease.plan.agent_config import CODEX_CONFIG, is_config, named_by_codex, parse
from workers.agent.checkout.checkout import Checkout
from workers.folders import emptied, read_if_plain
from workers.git.changes import GITLINK, SYMLINK
from workers.git.objects import Objects

_IMPORT = re.compile(r"(?<!\S)@((?:\\ |\S)+)")

_Entry = tuple[bytes, bytes]
"""A mode and an object id."""


def for_turn(task: Assignment, checkout: Checkout | None, folder: Path) -> ProjectConfig:
    """Afresh for each turn, as the agent may have edited the checkout's own."""
    emptied(folder)
    if not (checkout and task.project_config):
        return ProjectConfig(folder, False, mcp=task.brief.mcp)
    entries, named = _entries(checkout.mirror, checkout.base)
    changed = [
        name
        for name in map(os.fsdecode, checkout.changed_since(checkout.base))
        if name in entries or name in named or is_config(name)
    ]
    _write(checkout, entries, changed, folder)
    if task.source and task.source.working_tree:
        for name in filter(is_config, task.copy_files):
            _copy(Path(task.source.working_tree, name), folder, name)
    return ProjectConfig(folder, not changed, changed, task.brief.mcp)


@lru_cache(maxsize=64)
def _entries(repository: Objects, base: str) -> tuple[dict[str, _Entry], list[str]]:
    """The configuration, with what it imports or links to; and the files that it names."""
    listing = (line.partition(b"\t") for line in repository.git.fields("ls-tree", "-r", "-z", base))
    tree = {os.fsdecode(path): (header[:6], header.split()[2]) for header, _, path in listing}
    tree = {path: entry for path, entry in tree.items() if entry[0] != GITLINK}
    found: dict[str, _Entry] = {}
    named: list[str] = []
    if entry := tree.get(CODEX_CONFIG):
        with suppress(ValueError):  # The harness says so.
            own, others = named_by_codex(
                parse(CODEX_CONFIG, repository.blobs([entry[1]])[entry[1]])
            )
            named = own + others
    new = {path for path in tree if is_config(path) or path in named}
    while new:
        found |= {path: tree[path] for path in new}
        leading = [path for path in new if tree[path][0] == SYMLINK or path.endswith(".md")]
        texts, new = repository.blobs([tree[path][1] for path in leading]), set()
        for path in leading:
            text, is_link = os.fsdecode(texts[tree[path][1]]), tree[path][0] == SYMLINK
            for name in [text] if is_link else _imports(text):
                target = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                below = (one for one in tree if one.startswith(f"{target}/")) if is_link else ()
                new |= {target, *below} & tree.keys() - found.keys()
    return found, named


def _imports(text: str) -> list[str]:
    names = [name.replace("\\ ", " ") for name in _IMPORT.findall(text)]
    return names + [name.rstrip(".,;:)") for name in names]


def _write(
    checkout: Checkout, entries: dict[str, _Entry], changed: list[str], folder: Path
) -> None:
    contents = checkout.mirror.blobs([blob for _, blob in entries.values()])
    links = []
    for name, (mode, blob) in entries.items():
        if not (file := folder / name).resolve().is_relative_to(folder.resolve()):
            continue
        file.parent.mkdir(parents=True, exist_ok=True)
        if mode == SYMLINK:
            links.append((file, os.fsdecode(contents[blob])))
            continue
        decrypted = checkout.is_unlocked(name) and name not in changed
        file.write_bytes(read_if_plain(checkout.folder / name) if decrypted else contents[blob])
        file.chmod(int(mode[-3:], 8))
    for link, target in links:
        link.symlink_to(target)
    # The worker reads this copy, and is not confined.
    for link, _ in links:
        if not Path(os.path.realpath(link)).is_relative_to(folder.resolve()):
            link.unlink()


def _copy(source: Path, folder: Path, name: str) -> None:
    (target := folder / name).parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True, ignore_dangling_symlinks=True)
    else:
        shutil.copy(source, target)
