"""The kinds of value that plan fields hold."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, GetJsonSchemaHandler, JsonValue
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from wavelease.base import paths
from wavelease.base.durations import parse_duration
from wavelease.base.text import storable
from wavelease.plan import schemas
from wavelease.plan.document import as_json

T = TypeVar("T")

QUEUE_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"

# Linux passes no longer argument or variable to a program.
_MAX_ARGUMENT_BYTES = 128_000


class Or:
    """Tells editors about the other forms that a field's validator accepts."""

    def __init__(self, *forms: dict[str, Any]) -> None:
        self.forms = forms

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        return {"anyOf": [handler(schema), *self.forms]}


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def _text(value: str) -> str:
    if storable(value) != value:
        raise ValueError("has a NUL character or broken Unicode")
    return value


def _name(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be empty")
    if len(value) > 200:
        raise ValueError("is longer than 200 characters")
    if re.search("[\x00-\x1f\x7f-\x9f]", value):
        raise ValueError(f"{value!r} has a line break or control character")
    return value.strip()


def _run_id(value: str) -> str:
    if "/" in value or value in (".", ".."):
        raise ValueError(f"{value!r} cannot stand in a URL; leave out '/'")
    return value


def _argument(value: str) -> str:
    if len(value.encode()) > _MAX_ARGUMENT_BYTES:
        raise ValueError(f"is over {_MAX_ARGUMENT_BYTES:,} bytes; put it in a file")
    return value


def _command(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be empty")
    return value


def _variable(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", value):
        raise ValueError(f"{value!r} is not a name for an environment variable")
    if value.startswith("WAVELEASE_"):
        raise ValueError(f"{value!r} is reserved, like every name that starts with WAVELEASE_")
    return value


def _input_name(value: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", value):
        raise ValueError(f"{value!r} is no name for an input; use small letters, digits and '_'")
    return value


def _duration(value: str) -> str:
    if parse_duration(value) <= 0:
        raise ValueError("must be longer than zero")
    return value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


def _few_paths(value: object) -> object:
    if isinstance(value, list) and len(value) > paths.MAX_PATHS:
        raise ValueError(f"has {len(value):,} paths; the limit is {paths.MAX_PATHS:,}")
    return value


def _exact_path(value: str) -> str:
    if paths.is_pattern(value):
        raise ValueError(f"{value!r} is a pattern; name each file or folder")
    return paths.normalise(value)


def _unique(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))


_SCALAR = Or({"type": "number"}, {"type": "boolean"})

Text = Annotated[str, BeforeValidator(_as_text), AfterValidator(_text), _SCALAR]
Name = Annotated[Text, AfterValidator(_name)]
RunId = Annotated[Name, AfterValidator(_run_id)]
Argument = Annotated[Text, AfterValidator(_argument)]
Command = Annotated[Argument, AfterValidator(_command)]
Variable = Annotated[str, AfterValidator(_variable)]
InputName = Annotated[str, AfterValidator(_input_name)]
Duration = Annotated[Text, AfterValidator(_duration)]
Identifier = Annotated[str, Field(pattern=QUEUE_NAME)]
ResultSchema = Annotated[
    dict[str, JsonValue], BeforeValidator(as_json), AfterValidator(schemas.checked)
]
Passes = Annotated[int, Field(ge=1, le=20)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]

OneOrMore = Annotated[list[T], BeforeValidator(_as_list), Or({"type": ["string", "number"]})]
Names = Annotated[OneOrMore[Name], AfterValidator(_unique)]
PathList = Annotated[OneOrMore[T], BeforeValidator(_few_paths), AfterValidator(paths.minimal)]
LeasePaths = PathList[Annotated[Text, AfterValidator(paths.normalise)]]
# Widening a pattern is safe for a lease. For these lists it would change what the plan means.
ExactPaths = PathList[Annotated[Text, AfterValidator(_exact_path)]]
