"""GitHub's published OpenAPI description, from npm's `@octokit/openapi` (MIT, by GitHub)."""

import json
import re
import tarfile
from functools import cache

from jsonschema import Draft4Validator

from tests.support.agent_clis import npm
from tests.support.servers import CACHE
from wavelease.local.locks import locked

VERSION = "24.0.0"


@cache
def _document():
    folder = CACHE / f"github-openapi-{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "lock"):
        if not (folder / "api.json").exists():
            npm(folder, "pack", f"@octokit/openapi@{VERSION}")
            with tarfile.open(folder / f"octokit-openapi-{VERSION}.tgz") as archive:
                text = archive.extractfile("package/generated/api.github.com.json").read()
            (folder / "part").write_bytes(text)
            (folder / "part").rename(folder / "api.json")
    return json.loads((folder / "api.json").read_bytes())


def _resolved(node):
    """With no references, and OpenAPI's `nullable` as JSON Schema has it."""
    if isinstance(node, list):
        return list(map(_resolved, node))
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, *steps = node["$ref"].split("/")
        return _resolved(_document()[steps[0]][steps[1]][steps[2]])
    inner = {key: _resolved(value) for key, value in node.items()}
    return {"anyOf": [inner, {"type": "null"}]} if node.get("nullable") is True else inner


class Operation:
    def __init__(self, name):
        self.name = name
        ((self.path, self.method, described),) = (
            (path, method.upper(), described)
            for path, methods in _document()["paths"].items()
            for method, described in methods.items()
            if isinstance(described, dict) and described.get("operationId") == name
        )
        self._described = _resolved(described)
        self.pattern = re.sub(
            r"{(\w+)}", r"(?P<\1>[^/]+)", self.path.replace("{ref}", "(?P<ref>.+)")
        )

    def check_request(self, query, body):
        known = {
            p["name"]: p["schema"] for p in self._described["parameters"] if p["in"] == "query"
        }
        for name, value in query.items():
            Draft4Validator(known[name]).validate(int(value) if value.isdigit() else value)
        if body is not None:
            schema = self._described["requestBody"]["content"]["application/json"]["schema"]
            Draft4Validator({**schema, "additionalProperties": False}).validate(body)

    def check_reply(self, status, body):
        content = self._described["responses"][str(status)].get("content")
        if content:
            Draft4Validator(content["application/json"]["schema"]).validate(body)

    def reply(self, values):
        """`values`, with whatever else the description requires of a success."""
        status, described = next(iter(self._described["responses"].items()))
        return int(status), _filled(described["content"]["application/json"]["schema"], values)


def _filled(schema, value=...):
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        is_nullable = choices[-1] == {"type": "null"}
        return (
            None if value is None or (value is ... and is_nullable) else _filled(choices[0], value)
        )
    if schema.get("type") == "array":
        return [] if value is ... else [_filled(schema["items"], item) for item in value]
    if "properties" in schema:
        given = {} if value is ... else value
        names = {*schema.get("required", ()), *given}
        return {name: _filled(schema["properties"][name], given.get(name, ...)) for name in names}
    plain = {"string": "x", "integer": 1, "number": 1, "boolean": False, "object": {}}
    return schema.get("enum", [plain.get(schema.get("type"))])[0] if value is ... else value
