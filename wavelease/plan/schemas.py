"""The JSON Schema that a task's result must fit."""

from typing import TYPE_CHECKING

from pydantic import JsonValue

from wavelease.base.text import headline, listed

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


def checked(schema: dict[str, JsonValue]) -> dict[str, JsonValue]:
    from jsonschema import SchemaError

    try:
        _validator(schema).check_schema(schema)
    except SchemaError as error:
        where = error.json_path
        raise ValueError(f"is not a JSON Schema: at {where}, {headline(error.message)}") from None
    return schema


def misfit(value: JsonValue, schema: dict[str, JsonValue]) -> str | None:
    """How the value breaks the schema."""
    from referencing.exceptions import Unresolvable

    try:
        errors = list(_validator(schema).iter_errors(value))
    except Unresolvable as error:
        return f"the schema's $ref {error.ref!r} points outside it"
    return listed((f"at {e.json_path}, {headline(e.message, 200)}" for e in errors), 5) or None


def _validator(schema: dict[str, JsonValue]) -> "Validator":
    # Imported late, as most plans have no schema. With an empty registry, no $ref is fetched.
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    named = isinstance(schema.get("$schema"), str)
    kind = validators.validator_for(schema if named else {}, Draft202012Validator)
    return kind(schema, registry=Registry())
