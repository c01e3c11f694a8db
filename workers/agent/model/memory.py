"""The folder in which a harness keeps its conversation. The agent can write to it."""

import os
from collections.abc import Callable
from pathlib import Path

from wavelease.api.conversation import MAX_UNPACKED, Files
from workers.folders import plain_files, read_plain


def read(memory: Path, mask: Callable[[str], str] = str) -> Files:
    """Raises `ValueError` if it is too large."""
    files, room = {}, MAX_UNPACKED
    for file in plain_files(memory):
        room -= len(content := read_plain(file, most=room))
        files[str(file.relative_to(memory))] = mask(os.fsdecode(content))
    if room <= 0:
        raise ValueError("it is too large")
    return files


def write(memory: Path, files: Files) -> None:
    """Raises `ValueError` for a file that does not belong there."""
    for name, content in files.items():
        if not (file := (memory / name).resolve()).is_relative_to(memory.resolve()):
            raise ValueError(f"{name!r} lies outside its folder")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.fsencode(content))
