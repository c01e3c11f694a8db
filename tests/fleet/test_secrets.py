"""No secret leaves an attempt through the coordinator."""

import json
import shlex
import sys

import pytest

from tests.support.desk import task

pytestmark = pytest.mark.slow

NAMED, COPIED = "s3cret-value", "cöpied-Zq81hTr5LmN0pXw3"
AGENT = """
import http.client, json, os, sys
told = os.environ["API_KEY"] + " " + open(".env", encoding="utf-8").read()
def call(place, path, body, **more):
    connection = http.client.HTTPConnection(place.removeprefix("http://"))
    headers = {"authorization": "Bearer " + os.environ["WAVELEASE_TOKEN"]}
    headers |= {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    connection.request("POST", path, iter([json.dumps(body).encode()]), headers)
    print((reply := connection.getresponse()).status, reply.read())
ours = os.environ["WAVELEASE_URL"]
fields = {"insight_type": "mistake", "category": "env", "title": "Keys", "description": told}
tool = {"name": "log_insight", "arguments": fields}
call(ours, "/mcp/agent", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": tool})
call(sys.argv[1], "/api/v1/decisions", {"question": told})
print(told)
open("a", "w", encoding="utf-8").write(told)
open("b", "w").write("localhost")
call(ours, "/api/v1/decisions", {"question": told})
"""


def test_no_secret_gets_into_a_question_an_insight_a_log_or_the_repository(fleet, repo):
    repo.commit({".gitignore": ".env\n"})
    (repo.path / ".env").write_text(f"HOST=localhost\nMAIL_PASSWORD={COPIED}\n")
    command = shlex.join([sys.executable, "-c", AGENT, fleet.url])
    options = {"repo": repo, "secrets": ["API_KEY"], "copy": [".env"]}
    report = fleet.run(task("a", ["a", "b"], run=command, max_attempts=1), **options)
    masked = "*** HOST=localhost\nMAIL_PASSWORD=***"
    log = fleet.client.log(report.run_id, "a").text
    (insight,) = fleet.client.entries(repo=str(repo), words="Keys").items
    assert [report.decisions[0].question.strip(), insight.body.strip()] == [masked] * 2
    (attempt,) = report.tasks[0].attempts
    assert [line[:3] for line in log.splitlines()[:2]] == ["200", "401"]
    assert "it put a secret (" in attempt.error
    assert repo.files(attempt.saved_ref) - repo.files("main") == {"b"}
    stored = repo.git("log", "--all", "--patch")
    everything = log + stored + json.dumps(report.model_dump(mode="json"), ensure_ascii=False)
    assert (NAMED in everything, COPIED in everything) == (False, False)
