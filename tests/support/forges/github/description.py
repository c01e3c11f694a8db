"""GitHub's published descriptions of its APIs, from npm's `@octokit` packages (MIT, by GitHub)."""

import json
import re
import tarfile
from functools import cache
from pathlib import Path

import graphql
from jsonschema import Draft4Validator

from tests.support.agent_clis import npm
from tests.support.servers import CACHE
from wavelease.local.locks import locked


def _published(package, version, name):
    folder = CACHE / f"github-{package}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "lock"):
        if not (file := folder / Path(name).name).exists():
            npm(folder, "pack", f"@octokit/{package}@{version}")
            with tarfile.open(folder / f"octokit-{package}-{version}.tgz") as archive:
                (folder / "part").write_bytes(archive.extractfile(f"package/{name}").read())
            (folder / "part").rename(file)
    return file.read_text()


@cache
def _document():
    return json.loads(_published("openapi", "24.0.0", "generated/api.github.com.json"))


@cache
def graph_schema():
    described = json.loads(_published("graphql-schema", "16.0.0", "schema.json"))
    return graphql.build_client_schema(described.get("data", described), assume_valid=True)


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
        self.name, self._replies = name, {}
        ((self.path, self.method, described),) = (
            (path, method.upper(), described)
            for path, methods in _document()["paths"].items()
            for method, described in methods.items()
            if isinstance(described, dict) and described.get("operationId") == name
        )
        self._described = _resolved(described)
        self.pattern = re.sub(
            r"{(\w+)}", r"(?P<\1>[^/]+)", self.path.replace("refs/{ref}", "refs/(?P<ref>.+)")
        )

    def check_request(self, query, body):
        known = {
            p["name"]: p["schema"] for p in self._described["parameters"] if p["in"] == "query"
        }
        for name, value in query.items():
            Draft4Validator(known[name]).validate(int(value) if value.isdigit() else value)
        if body is not None:
            schema = self._described["requestBody"]["content"]["application/json"]["schema"]
            schema = schema.get("anyOf", [schema])[0]
            Draft4Validator({**schema, "additionalProperties": False}).validate(body)

    def check_reply(self, status, body):
        content = self._described["responses"].get(str(status), {}).get("content")
        if content:
            Draft4Validator(content["application/json"]["schema"]).validate(body)

    def reply(self, values):
        """`values`, with whatever else the description requires of a success, as JSON."""
        if (key := json.dumps(values)) not in self._replies:
            status, described = next(iter(self._described["responses"].items()))
            reply = _filled(described["content"]["application/json"]["schema"], values)
            self.check_reply(status, reply)
            self._replies[key] = int(status), json.dumps(reply, sort_keys=True)
        return self._replies[key]


def _filled(schema, value=...):
    if parts := schema.get("allOf"):
        merged = {name: one for part in parts for name, one in part["properties"].items()}
        return _filled({**parts[0], "properties": merged}, value)
    if isinstance(value, dict) and (rules := schema.get("oneOf")) and "allOf" in rules[0]:
        (chosen,) = (
            r for r in rules if r["allOf"][0]["properties"]["type"]["enum"] == [value["type"]]
        )
        return _filled(chosen, value)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        if isinstance(value, dict):
            choices = [one for one in choices if _has_room_for(one, value)] or choices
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


def _has_room_for(schema, value):
    return value.keys() <= schema.get("properties", {}).keys()


class Refusal(Exception):
    """With a status and a message."""
