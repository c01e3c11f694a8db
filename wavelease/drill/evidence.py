"""Reads what the checker goes by: git, the agents' own records, and the fleet's account."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from wavelease.api.report import AttemptReport, TaskReport
from wavelease.client import Client
from wavelease.client.pages import every
from wavelease.drill.rig import Rig
from wavelease.drill.workload import Job, Orders, Workload
from wavelease.git.git import Git


@dataclass(frozen=True)
class Commit:
    id: str
    branch: str
    position: int
    files: list[str]
    signatures: set[str]
    """The lines that it added, each an agent's `run task attempt`."""
    removed: list[str]


@dataclass(frozen=True)
class Try:
    """One attempt, from every side."""

    job: Job
    task: TaskReport
    attempt: AttemptReport
    notes: list[dict[str, Any]]
    """Its agent's record. Empty if it never started."""

    @property
    def signature(self) -> str:
        return f"{self.job.run_id} {self.task.alias} {self.attempt.number}"

    @property
    def orders(self) -> Orders:
        return self.job.tasks[self.task.alias]

    def noted(self, fact: str) -> list[Any]:
        return [note[fact] for note in self.notes if note.get(fact)]


class Evidence:
    def __init__(self, rig: Rig, workload: Workload, client: Client) -> None:
        self._rig = rig
        self._git = Git(rig.repository)
        self.secrets, self.agents_secret = rig.secrets, rig.agents_secret
        self.billed = rig.provider.billed
        self.complaints = [words for part in rig.all_parts for words in part.complaints]
        self.jobs = {job.run_id: job for job in workload.jobs}
        self.bystanders = rig.bystanders
        run_ids = {run.run_id for run in every(client.runs)} - rig.bystanders.troubles.keys()
        self.deliveries = rig.deliveries
        self.delivered = {run_id: client.status(run_id) for run_id in rig.deliveries.runs}
        self.runs = {id_: client.status(id_) for id_ in sorted(run_ids - self.delivered.keys())}
        self.events = list(every(client.audit, limit=1000))
        self.leases = list(every(client.leases))
        self.question = client.decision(workload.question)
        branches = sorted({job.branch for job in workload.jobs})
        self.commits = [commit for branch in branches for commit in self._commits(branch)]
        self.records = {file.name: _notes(file) for file in rig.records.iterdir()}
        self.survivors = {process.pid for process in survivors(rig.records)}
        self.tries = [
            Try(job, task, one, self.records.get(f"{job.run_id} {task.alias} {one.number}", []))
            for job in workload.jobs
            if job.run_id in self.runs
            for task in self.runs[job.run_id].tasks
            for one in task.attempts
        ]
        self.all_that_left_attempts = dict(self._what_left_attempts(client))

    def saved_by(self, one: Try) -> set[str]:
        """The signatures at its ref; or at the one that a worker keeps until the remote is back."""
        name = one.attempt.attempt_id
        places = [(self._git, f"refs/wavelease/attempts/{name}")]
        for ref in self._rig.folder.glob(f"homes/*/workers/*/mirrors/*/refs/unsent/{name}"):
            places.append((Git(ref.parents[2]), f"refs/unsent/{name}"))
        # Work that was not in the agent's files is a further parent.
        patches = (
            git.maybe("show", "--format=", ref, f"{ref}^@", "--") or "" for git, ref in places
        )
        return {line for patch in patches for line in _lines(patch, "+")}

    def _what_left_attempts(self, client: Client) -> Iterator[tuple[str, str]]:
        """Each place, and what is in it."""
        yield "the repository", self._git("cat-file", "--batch-all-objects", "--batch")
        yield "the reports", "".join(run.model_dump_json() for run in self.runs.values())
        yield "the event log", "".join(event.model_dump_json() for event in self.events)
        entries = every(client.entries)
        yield "the knowledge base", "".join(entry.model_dump_json() for entry in entries)
        for one in (one for one in self.tries if one.noted("spilled")):
            log = client.log(one.job.run_id, one.task.alias, attempt=one.attempt.number)
            yield f"the log of {one.signature}", log.text

    def text_at(self, commit: Commit, file: str) -> str:
        return self._git.raw("show", f"{commit.id}:{file}").decode()

    def _commits(self, branch: str) -> Iterator[Commit]:
        log = self._git.maybe("log", "--reverse", "--patch", "--format=%x00%H", f"main..{branch}")
        for position, entry in enumerate((log or "").split("\0")[1:]):
            id_, _, patch = entry.partition("\n")
            files = [
                line.split(" b/")[-1] for line in patch.split("\n") if line.startswith("diff ")
            ]
            yield Commit(id_, branch, position, files, set(_lines(patch, "+")), _lines(patch, "-"))


def survivors(records: Path) -> list[psutil.Process]:
    """Of the processes that agents noted, those that still run. An id may have been used again."""
    found = []
    for pid in (n["pid"] for file in records.iterdir() for n in _notes(file) if "pid" in n):
        with suppress(psutil.Error):
            if str(records) in (process := psutil.Process(pid)).cmdline():
                found.append(process)
    return found


def _notes(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def _lines(patch: str, sign: str) -> list[str]:
    return [line[1:] for line in patch.split("\n") if line[:1] == sign and line[:3] != sign * 3]
