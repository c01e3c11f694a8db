"""Reads YAML or JSON as people save it, keeping line numbers and every scalar as typed.

Scalars stay text, because only the model knows whether `no` or `1.10` is meant as a name.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NoReturn

import yaml

from wavelease.base.decoding import decode, unfenced, with_unix_line_ends
from wavelease.errors import PlanError, Problem
from wavelease.plan.spaces import with_plain_layout

MAX_BYTES = 32 * 1024 * 1024
TOO_BIG = "the plan is larger than the limit of 32 MB"
_MAX_DEPTH = 64
# In characters, of all its different schemas together. Checking one is slow.
_MAX_SCHEMAS = 300_000
_MAX_ITEMS = 50_000
_NULLS = ("", "~", "null", "Null", "NULL")
_LITERAL = re.compile(r"-?(0|[1-9]\d{0,30})(\.\d+)?([eE][-+]?\d{1,2})?|true|false|True|False")
_C_COMMENT = re.compile(r"\s*(//|/\*)")
_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

Location = tuple[str | int, ...]


class Unquoted(str):
    """Text that would be a number or a boolean, where the model takes any JSON."""


def as_json(value: object) -> object:
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return json.loads(value.lower()) if isinstance(value, Unquoted) else value


class Map(dict[str, object]):
    def __init__(self) -> None:
        self.lines: dict[str, int] = {}


class List(list[object]):
    def __init__(self) -> None:
        self.lines: list[int] = []


class Document:
    """The data in a file, and where each part of it stands."""

    def __init__(self, content: bytes, file: str | None) -> None:
        self.file = file
        self.repeated_keys: list[tuple[Location, int]] = []
        self._anchors: dict[str, tuple[object, int, int]] = {}
        """Each with its size and its depth."""
        self._size = self._deepest = self._schemas_size = 0
        self._schemas: set[str] = set()
        if len(content) > MAX_BYTES:
            self._refuse(TOO_BIG)
        text = unfenced(with_unix_line_ends(decode(content, file)))
        text = _json_as_yaml(with_plain_layout(text))
        try:
            self.data = self._read(yaml.parse(text, _PARSER))
        except yaml.MarkedYAMLError as error:
            self._refuse_syntax(error, text)
        except yaml.YAMLError:
            control = re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]", text)
            line = text.count("\n", 0, control.start()) + 1 if control else None
            self._refuse("this is not a text file: it has a control character", line)

    def line(self, location: Location) -> int | None:
        """The line of the deepest part of `location` that the file has."""
        node, line = self.data, None
        for step in location:
            if isinstance(node, Map) and isinstance(step, str) and step in node:
                line = node.lines[step]
                node = node[step]
            elif isinstance(node, List) and isinstance(step, int) and step < len(node):
                line = node.lines[step]
                node = node[step]
        return line

    def _read(self, events: Iterator[yaml.Event]) -> object:
        data = None
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, events, ())
                if data is not None and value is not None:
                    self._refuse("a second document starts here; a file has one", _line(event))
                data = value if data is None else data
        return data

    def _value(self, event: yaml.Event, events: Iterator[yaml.Event], at: Location) -> object:
        assert isinstance(event, yaml.NodeEvent)
        self._reach(len(at), event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                hint = "quote a value that starts with '*'"
                self._refuse(f"*{event.anchor} names no anchor; {hint}", _line(event))
            anchored, size, depth = self._anchors[event.anchor]
            self._reach(len(at) + depth, event)
            self._grow(size, event)
            return anchored
        if (tag := getattr(event, "tag", None)) and tag != "tag:yaml.org,2002:str":
            self._refuse("YAML tags are not read; quote a value that starts with '!'", _line(event))

        value: object
        size_before, deepest_before, self._deepest = self._size, self._deepest, len(at)
        if isinstance(event, yaml.ScalarEvent):
            self._grow(len(event.value) + 1, event)
            value = _unquoted(event.value) if event.implicit[0] else event.value
        else:
            self._grow(1, event)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = self._list(events, at) if is_list else self._map(events, at)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before, self._deepest - len(at)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _list(self, events: Iterator[yaml.Event], at: Location) -> List:
        items = List()
        while not isinstance(event := next(events), yaml.SequenceEndEvent):
            if len(items) == _MAX_ITEMS:
                what = "tasks" if at == ("tasks",) else "items in a list"
                self._refuse(f"more than the limit of {_MAX_ITEMS:,} {what}", _line(event))
            items.append(self._value(event, events, (*at, len(items))))
            items.lines.append(_line(event))
        return items

    def _map(self, events: Iterator[yaml.Event], at: Location) -> Map:
        entries, inherited = Map(), list[object]()
        while not isinstance(event := next(events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                self._refuse("a key must be text; quote a value that has '{' or '['", _line(event))
            key = event.value
            self._grow(len(key) + 1, event)
            size_before, value = self._size, self._value(next(events), events, (*at, key))
            if (*at, key) == ("closes",) and value is None:
                self._refuse("closes: has no number; in YAML, # starts a comment", _line(event))
            if key == "schema" and isinstance(value, Map) and "schema" not in at:
                self._count_schema(value, self._size - size_before, event)
            if key == "<<" and isinstance(value, Map | List):
                inherited += value if isinstance(value, List) else [value]
            elif key in entries:
                self.repeated_keys.append(((*at, key), _line(event)))
            else:
                entries[key], entries.lines[key] = value, _line(event)
        for parent in inherited:
            if not isinstance(parent, Map):
                self._refuse("'<<' takes a mapping, or a list of them", _line(event))
            for key in (key for key in parent if key not in entries):
                entries[key], entries.lines[key] = parent[key], parent.lines[key]
        return entries

    def _reach(self, depth: int, event: yaml.Event) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > _MAX_DEPTH:
            self._refuse(f"this is nested more than {_MAX_DEPTH} levels deep", _line(event))

    def _count_schema(self, schema: Map, size: int, event: yaml.Event) -> None:
        if size > _MAX_SCHEMAS or (text := json.dumps(schema)) not in self._schemas:
            self._schemas_size += size
        if self._schemas_size > _MAX_SCHEMAS:
            message = "with any YAML aliases expanded, the schemas are over the limit of 300 KB"
            self._refuse(message, _line(event))
        self._schemas.add(text)

    def _grow(self, size: int, event: yaml.Event) -> None:
        self._size += size
        if self._size > MAX_BYTES:
            self._refuse(f"{TOO_BIG} once its YAML aliases are expanded", _line(event))

    def _refuse_syntax(self, error: yaml.MarkedYAMLError, text: str) -> NoReturn:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = f"not valid YAML or JSON: {error.problem}"
        source = "".join(text.split("\n")[line - 1 : line])
        if re.search("^(```|~~~)", text, re.MULTILINE):
            message += "; keep only what is inside the Markdown code block"
        elif comment := _C_COMMENT.match(text) or _C_COMMENT.match(source):
            message += f"; a comment starts with #, not {comment[1]}"
        elif re.match(r" *\t", source):
            message += "; indent with spaces, not tabs"
        elif "mapping values" in message:
            message += "; quote a value that has ': ' in it"
        elif error.context and error.context_mark:
            message += f" ({error.context} from line {error.context_mark.line + 1})"
        self._refuse(message, line)

    def _refuse(self, message: str, line: int | None = None) -> NoReturn:
        raise PlanError([Problem(message, self.file, line)]) from None


def _unquoted(text: str) -> str | None:
    return None if text in _NULLS else Unquoted(text) if _LITERAL.fullmatch(text) else text


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def _json_as_yaml(text: str) -> str:
    """Respell the little of JSON that is not YAML, so that one parser gives lines for both."""
    foreign = re.compile(
        r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|[\t\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"
    )

    def respell(match: re.Match[str]) -> str:
        if match[0] in ("\t", "\\\\"):
            return match[0].replace("\t", " ")
        character = json.loads(f'"{match[0]}"')
        return f"\\U{ord(character):08x}"

    if text.lstrip().startswith("{") and foreign.search(text):
        with suppress(ValueError, RecursionError):
            json.loads(text)
            return foreign.sub(respell, text)
    return text
