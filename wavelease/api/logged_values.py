"""The kinds of value that agents log. They are read leniently, as models write them."""

import json
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_validator,
)

from wavelease.base.text import storable

_MAX_METADATA = 64_000


def _as_text(value: object) -> object:
    """The MCP SDK parses text that looks like JSON, and a model may give a number for a name."""
    if value is None or isinstance(value, str):
        return value and storable(value)
    return storable(json.dumps(value, ensure_ascii=False, default=str))


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text.strip()


def _as_list(value: object) -> object:
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if item not in ("", None)]


def _as_object(value: object) -> object:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
        text = json.dumps(parsed, ensure_ascii=False, allow_nan=False)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        text = json.dumps({"raw": _as_text(value)}, ensure_ascii=False)
    if len(text) > _MAX_METADATA:
        raise ValueError(f"is over {_MAX_METADATA:,} characters; log it as an artifact")
    return json.loads(storable(text))


AS_TEXT = BeforeValidator(_as_text)
AS_LIST = BeforeValidator(_as_list)
NOT_BLANK = AfterValidator(_not_blank)

Line = Annotated[str, Field(max_length=400), AS_TEXT, NOT_BLANK]
Passage = Annotated[str, Field(max_length=20_000), AS_TEXT]
Passages = Annotated[list[Passage], Field(max_length=1_000), AS_LIST]
Number = Annotated[int, Field(ge=0, le=10**12)]
Metadata = Annotated[dict[str, JsonValue], BeforeValidator(_as_object)]


class Nested(BaseModel):
    """An object within a tool's arguments. As among those, a blank is what was left out."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value not in ("", None)}
