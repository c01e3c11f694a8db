"""Reads, on the caller's side, the files that an extraction names."""

from pathlib import Path

from wavelease.api.extraction import MAX_SOURCE, TOO_LARGE
from wavelease.client import uploads
from wavelease.git.git import Git
from wavelease.plan import loader, rubric


def read(file: Path) -> bytes:
    return uploads.read(file, MAX_SOURCE, TOO_LARGE)


def schema(name: str, folder: Path) -> rubric.Rubric:
    """The repository's own, as it is in the working tree, or else a built-in one."""
    top = Git(folder).maybe("rev-parse", "--show-toplevel")
    found = sorted(Path(top or folder, rubric.FOLDER).glob("*.y*ml"), reverse=True)
    own = {file.stem: file for file in found}
    if file := own.get(name):
        return rubric.load(name, loader.read(file), str(file))
    return rubric.built_in(name, own)
