"""The JSON Schema that a task's result must fit."""

import json
import resource
import subprocess
import sys
from functools import lru_cache
from typing import TYPE_CHECKING

from pydantic import JsonValue

from wavelease.base.text import headline, listed

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

_PROCESSOR_SECONDS = 5


def checked(schema: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if fault := _fault(json.dumps(schema)):
        raise ValueError(fault)
    return schema


def misfit(value: JsonValue, schema: dict[str, JsonValue]) -> str | None:
    """How the value breaks the schema.

    In a process of its own: a `pattern` can take years, and no other thread runs meanwhile.
    """
    program, given = [sys.executable, "-P", "-m", __name__], json.dumps([value, schema])
    done = subprocess.run(program, input=given, capture_output=True, text=True)
    if done.returncode < 0:
        return (
            f"it could not be checked within {_PROCESSOR_SECONDS} s; simplify the schema's patterns"
        )
    if done.returncode:
        return f"it could not be checked: {headline(done.stderr.splitlines()[-1], 200)}"
    problem: str | None = json.loads(done.stdout)
    return problem


@lru_cache(maxsize=1_000)
def _fault(text: str) -> str | None:
    """Many tasks share one schema, and each is read again and again."""
    from jsonschema import SchemaError

    try:
        _validator(schema := json.loads(text)).check_schema(schema)
    except SchemaError as error:
        return f"is not a JSON Schema: at {error.json_path}, {headline(error.message)}"
    return None


def _misfit(value: JsonValue, schema: dict[str, JsonValue]) -> str | None:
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


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CPU, (_PROCESSOR_SECONDS, _PROCESSOR_SECONDS))
    print(json.dumps(_misfit(*json.load(sys.stdin))))
