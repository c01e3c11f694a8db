"""An entry as a Markdown file: its facts in YAML front matter, and then its title and body."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import yaml
from pydantic import ValidationError

from wavelease.api.knowledge import EXTRACTED, Content, Entry, EntryRequest, Kind, Standing
from wavelease.base.decoding import decode, with_unix_line_ends
from wavelease.base.text import listed
from wavelease.errors import PlanError, Problem, invalid_request
from wavelease.plan.document import Document
from wavelease.plan.loader import read as read_bytes

_FRONT_MATTER = re.compile(r"(\s*---[ \t]*\n.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"\s*#[ \t]+(\S.*)$", re.MULTILINE)
_CODE = re.compile(r"^(```|~~~).*?(^\1|\Z)", re.DOTALL | re.MULTILINE)
_LATER_HEADING = re.compile(r"^#[ \t]+(\S.*)$|^(\w.*)\n===+[ \t]*$", re.MULTILINE)
_KEYS = {*Content.model_fields, "candidate"} - {"body"}


def name_of(entry: Entry) -> str:
    words = re.findall(r"[^\W_]+", entry.title.lower())
    return "-".join([str(entry.entry_id), *words])[:60].rstrip("-") + ".md"


def text_of(entry: Entry) -> str:
    content = Content.model_validate(entry.model_dump(include=set(Content.model_fields)))
    facts: dict[str, object] = {"kind": entry.kind.value}
    facts |= content.model_dump(mode="json", exclude_defaults=True)
    facts |= {} if entry.repository or entry.product else {"repository": None}
    facts |= {"candidate": True} if entry.standing == Standing.CANDIDATE else {}
    body = facts.pop("body", "")
    return f"---\n{yaml.safe_dump(facts, allow_unicode=True, sort_keys=False)}---\n\n{body}\n"


def read_all(places: Sequence[Path], warn: Callable[[str], None]) -> dict[Path, EntryRequest]:
    """Of a folder, its Markdown files. Every problem is listed at once."""
    found, problems, titles = dict[Path, EntryRequest](), list[Problem](), dict[object, Path]()
    for place in places:
        below = (one for one in place.rglob("*") if one.suffix.lower() in (".md", ".markdown"))
        files = sorted(filter(Path.is_file, below)) if place.is_dir() else [place]
        problems += [] if files else [Problem("has no Markdown file", str(place))]
        for file in files:
            try:
                one = _read(file, warn)
            except PlanError as error:
                problems += error.problems
                continue
            if one is None:
                warn(f"{file} is empty, and is left out")
                continue
            if one.kind in EXTRACTED:
                warn(f"{file} is left out: only `wavelease extract` makes a {one.kind}")
                continue
            found[file] = one
            first = titles.setdefault((one.title, one.repository, one.product), file)
            if one.kind == Kind.PAGE and first != file:
                message = f"has the title of {first}, and would supersede it; change one"
                problems.append(Problem(message, str(file)))
    if problems:
        raise PlanError(problems)
    return found


def _read(file: Path, warn: Callable[[str], None]) -> EntryRequest | None:
    """Plain Markdown is a page, named by its first heading or else by its file."""
    text, facts = with_unix_line_ends(decode(read_bytes(file), str(file))), dict[str, object]()
    if not text.strip():
        return None
    if front := _FRONT_MATTER.match(text):
        document = Document(front[1].encode(), str(file))
        if repeated := document.repeated_keys:
            raise PlanError(
                [Problem(f"repeated key {at[-1]!r}", str(file), n) for at, n in repeated]
            )
        if isinstance(document.data, dict):  # Otherwise they are only two rules across the page.
            facts = {k: v for k, v in document.data.items() if v is not None or k == "repository"}
            text = text[front.end() :]
    if unknown := facts.keys() - _KEYS:
        warn(f"{file}: left out of its front matter: {listed(sorted(unknown))}")
    if "title" not in facts and (heading := _HEADING.match(text)):
        facts["title"], text = heading[1], text[heading.end() :]
    elif "title" not in facts and (later := _LATER_HEADING.search(_CODE.sub("", text))):
        facts["title"] = later[1] or later[2]
    known = {key: value for key, value in facts.items() if key in _KEYS}
    try:
        return EntryRequest.model_validate({"title": file.stem, **known, "body": text})
    except ValidationError as error:
        raise PlanError([Problem(str(invalid_request(error.errors())), str(file))]) from None
