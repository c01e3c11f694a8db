"""Data goes to standard output and remarks to standard error. Either way, text stays text."""

import json
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavelease.base.text import printable
from wavelease.errors import invalid

if TYPE_CHECKING:
    from pydantic import BaseModel
    from rich.console import Console
    from rich.table import Table

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run id, or how it begins.")]
RunToRead = Annotated[
    str | None,
    typer.Argument(
        metavar="[RUN]", help="A run id, or how it begins. By default, this repository's latest."
    ),
]
Alias = Annotated[
    str | None, typer.Argument(metavar="[ALIAS]", help="A task. Leave it out if only one fits.")
]
Detach = Annotated[bool, typer.Option("--detach", "-d", help="Go on in the background.")]

Say = Callable[[str, str | None], None]

STYLES = {
    "running": "cyan",
    "landing": "blue",
    "waiting": "yellow",
    "blocked": "yellow",
    "paused": "yellow",
    "raised": "yellow",
    "stalled": "yellow",
    "warning": "yellow",
    "done": "green",
    "completed": "green",
    "failed": "red",
    "skipped": "dim",
    "cancelled": "dim",
}


@cache
def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    # Into a pipe, nothing is wrapped or cut.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 10_000
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def remark(text: str = "", style: str | None = None) -> None:
    console(stderr=True).print(printable(text), style=style, soft_wrap=True)


def warn(text: str) -> None:
    remark(f"warning: {text}", "yellow")


def show(text: str = "", style: str | None = None) -> None:
    console().print(printable(text), style=style, soft_wrap=True)


def write(text: str) -> None:
    """Exactly as it is into a pipe or a file; made harmless for a terminal."""
    sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())
    sys.stdout.flush()


def given_or_read(text: str) -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace") if text == "-" else text


def save(file: Path, content: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    except OSError as error:
        message = f"Cannot write {file}: {error.strerror}."
        raise invalid(message) from None


def show_json(data: "BaseModel | Sequence[BaseModel]") -> None:
    if isinstance(data, Sequence):
        print(json.dumps([item.model_dump(mode="json") for item in data], indent=2), flush=True)
    else:
        print(json.dumps(data.model_dump(mode="json"), indent=2), flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> "Table":
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headings))
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        cells = (printable("" if cell is None else str(cell)) for cell in row)
        grid.add_row(*(Text(cell, STYLES.get(cell, "")) for cell in cells))
    return grid


def show_table(headings: Sequence[str], rows: Sequence[Sequence[object]], empty: str = "") -> None:
    if not rows:
        remark(empty)
    elif console().is_terminal:
        console().print(table(headings, rows))
    else:
        lines = [[printable("" if c is None else str(c)) for c in row] for row in (headings, *rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines[0 if any(headings) else 1 :]:
            print("  ".join(map(str.ljust, line, widths)).rstrip(), flush=True)


def when(moment: datetime | None, form: str = "%Y-%m-%d %H:%M") -> str:
    return moment.astimezone().strftime(form) if moment else ""


def command(*words: str) -> str:
    """A command for the user to paste."""
    return shlex.join(words)
