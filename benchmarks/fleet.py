"""Wavelease as a fleet runs it: on PostgreSQL, with authentication and events on."""

import json
import math
import secrets
import time
from datetime import datetime
from functools import partial
from typing import Any

import httpx2

from benchmarks.graphs import Graph, Span, last_end
from benchmarks.machine import Machine
from wavelease import Client
from wavelease.api import wire
from wavelease.drill.part import Part
from wavelease.local.parts import answers
from wavelease.local.ports import free_port
from wavelease.local.programs import python
from workers.agent.link.link import Link

SLOTS = 8
Fields = dict[str, Any]


def tasks_of(graph: Graph) -> list[Fields]:
    return [
        {"alias": name, "run": "true", "writes": [], "depends_on": graph[name]} for name in graph
    ]


class Fleet:
    def __init__(
        self,
        machine: Machine,
        slots: int = SLOTS,
        variables: dict[str, str] | None = None,
        version: dict[str, str] | None = None,
        **settings: object,
    ) -> None:
        """`variables` are its worker's. Another `version` can be given only plans to `time`."""
        version = version or {}
        self.port, token, self.worker_token = (
            free_port(),
            *(secrets.token_hex(20) for _ in range(2)),
        )
        self._machine = machine
        self._url = f"http://127.0.0.1:{self.port}"
        inside = version | machine.environment(
            database_url=machine.database_url,
            redis_url=machine.redis_url,
            admin_token=token,
            worker_token=self.worker_token,
            **settings,
        )
        serve, ready = (
            python("wavelease", "serve", f"--port={self.port}"),
            partial(answers, self.port, "/readyz"),
        )
        self.coordinator = machine.start("coordinator", serve, inside, ready=ready)
        self.policy = machine.start("policy", python("wavelease", "policy"), inside)
        self.client = Client(self._url, token)
        self.variables = machine.environment(url=self._url, token=token)
        """For a command that is to call it."""
        self._http = httpx2.Client(
            base_url=f"{self._url}/api/v1/",
            headers={"authorization": f"Bearer {token}"},
            timeout=300,
            trust_env=False,
        )
        self.link = Link(self._url, self.worker_token)
        self.worker = self._start_worker(slots, version | (variables or {}))

    def submit(self, tasks: list[Fields], **options: object) -> str:
        return str(self._call("POST", "runs", {"tasks": tasks, **options})["run_id"])

    def finish(self, run_id: str, patience: float = math.inf) -> Fields:
        """It looks seldom, as times are read from the report and looking costs the processor."""
        give_up = time.monotonic() + patience
        while not self._call("GET", f"runs/{run_id}/summary")["settled"]:
            if time.monotonic() > give_up:
                raise TimeoutError(f"run {run_id} has not ended")
            time.sleep(0.5)
        report = self._call("GET", f"runs/{run_id}")
        if report["status"] != "completed":
            raise AssertionError(f"the run is {report['status']}: {json.dumps(report)[:2_000]}")
        return report

    def time(self, tasks: list[Fields], **options: object) -> float:
        """Seconds from the submission to the record of the last task's end."""
        began = time.time()
        return checked_end(self.finish(self.submit(tasks, **options)), tasks) - began

    def run(self, graph: Graph) -> float:
        return self.time(tasks_of(graph))

    def claim(self, task_id: str) -> wire.Assignment:
        """As a worker would, of a task on a queue that none serves."""
        request = wire.Claim(task_id=task_id, claim_id=secrets.token_hex(20), worker="stand-in")
        reply = self.link.claim(request)
        assert reply.assignment, reply.reason
        return reply.assignment

    def _call(self, method: str, path: str, body: object = None) -> Fields:
        """Not through `client`, which reads only its own version's replies."""
        reply = self._http.request(method, path, json=body)
        assert reply.is_success, reply.text
        return dict(reply.json())

    def _start_worker(self, slots: int, variables: dict[str, str]) -> Part:
        machine = self._machine
        env = variables | machine.environment(
            url=self._url, token=self.worker_token, redis_url=machine.redis_url
        )
        return machine.start("worker", python("wavelease", "worker", f"--slots={slots}"), env)


def checked_end(report: Fields, submitted: list[Fields]) -> float:
    """Against the plan, as the report would agree with itself on a dependency that was dropped."""
    errors = [one["error"] for task in report["tasks"] for one in task["attempts"][:-1]]
    assert not errors, f"some tasks ran again: {errors}"
    spans = [
        Span(task["alias"], *(moment(attempt[end]) for end in ("started_at", "ended_at")))
        for task in report["tasks"]
        for attempt in task["attempts"]
    ]
    return last_end({task["alias"]: task.get("depends_on", []) for task in submitted}, spans)


def moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
