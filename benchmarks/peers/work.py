"""What the peers share: the task itself, and how they are told to run a graph."""

import json
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path


def task(file: str, name: str) -> None:
    start = time.time()
    subprocess.run(["true"], check=True)
    with Path(f"{file}.spans").open("a") as spans:
        spans.write(f"{name} {start} {time.time()}\n")


def orders(fifo: str) -> Iterator[str]:
    """The files of the graphs to run."""
    print("serving", flush=True)
    while True:
        yield Path(fifo).read_text()


@cache
def graph(file: str) -> dict[str, list[str]]:
    return json.loads(Path(file).read_text())


@cache
def followers(file: str) -> dict[str | None, list[str]]:
    """Under None, the tasks that need no other."""
    found = defaultdict(list)
    for name, needs in graph(file).items():
        for need in needs or [None]:
            found[need].append(name)
    return found
