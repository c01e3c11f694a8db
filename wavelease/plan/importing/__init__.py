"""Turns the task lists of other tools into plans. Each format has its own reader."""

import json
import re
from collections import Counter
from pathlib import Path

from wavelease.base.decoding import decode, unfenced, with_unix_line_ends
from wavelease.errors import PlanError, Problem
from wavelease.plan import loader
from wavelease.plan.document import MAX_BYTES
from wavelease.plan.importing import beads, checklists, task_master
from wavelease.plan.importing.items import Listing, Unreadable


def read(file: Path, tag: str | None) -> Listing:
    """Formats are told apart by content, as people rename files."""
    try:
        if len(content := loader.read(file)) > MAX_BYTES:
            raise Unreadable("it is larger than the limit of 32 MB")
        listing = _parse(unfenced(with_unix_line_ends(decode(content, str(file)))), tag)
        if tag is not None and listing.kind != task_master.KIND:
            raise Unreadable(f"--tag is for Task Master's files, and this is {listing.kind}")
    except Unreadable as error:
        raise PlanError([Problem(error.message, str(file), error.line)]) from None
    except RecursionError:
        raise PlanError([Problem("this JSON is nested too deeply", str(file))]) from None
    return listing


def _parse(text: str, tag: str | None) -> Listing:
    if not text.strip():
        raise Unreadable("it is empty")
    if re.match(r"\s*(//|#).*\n\s*\{\s*\"", text):
        raise Unreadable("JSON cannot have a comment; remove the one above it")
    if not re.match(r"\s*(\{(?![{%:#])|\[\s*\{)", text):  # A site's page may open with `{% raw %}`.
        return checklists.read(text)
    decoder = json.JSONDecoder(parse_float=_as_id, object_pairs_hook=_without_repeats)
    try:
        data, end = decoder.raw_decode(text, len(text) - len(text.lstrip()))
    except json.JSONDecodeError as error:
        raise Unreadable(f"this is not valid JSON: {error.msg}", error.lineno) from None
    except (RecursionError, ValueError):
        raise Unreadable("this JSON is nested too deeply, or has too long a number") from None
    if isinstance(data, dict) and "title" in data and "tasks" not in data:
        return beads.read(text)
    if isinstance(data, list) and "issue_type" in data[0]:
        raise Unreadable("this is a list of beads issues; import what `bd export` writes instead")
    if rest := text[end:].strip():
        line = text.count("\n", 0, text.index(rest, end)) + 1
        raise Unreadable("more follows the JSON here, and its first record has no `title`", line)
    return task_master.read(data, tag)


def _as_id(number: str) -> str:
    """The subtask 1.10 is not 1.1, but 3.0 is the task 3."""
    return number.removesuffix(".0")


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(record := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise Unreadable(f"an object in it has the key {key!r} twice; keep one")
    return record
