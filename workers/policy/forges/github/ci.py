"""Reads a commit's CI from GitHub: workflow runs, check runs and statuses.

A fine-grained token cannot read a private repository's check runs. It can read Actions' jobs.
"""

import re
from collections.abc import Iterator
from functools import partial

from pydantic import BaseModel

from wavelease.base.text import cut, printable
from workers.policy.forges.rest import Rest
from workers.policy.forges.results import Reported, State

_STATES: dict[str | None, State] = {
    **dict.fromkeys(("success", "neutral", "skipped"), "passed"),
    **dict.fromkeys(("failure", "error", "timed_out"), "failed"),
    **dict.fromkeys(("cancelled", "action_required", "stale", "startup_failure"), "stalled"),
    "waiting": "stalled",  # For a person to approve its environment.
}
_ACTIONS = "github-actions"
_LOG_READ, _LOG_SHOWN, _ANNOTATIONS_SHOWN = 1_000_000, 5_000, 2_000
_TIME = re.compile(r"(?m)^\d{4}-\S+Z ")


class _Run(BaseModel):
    id: int
    name: str | None = None
    path: str
    event: str
    status: str | None = None
    conclusion: str | None
    check_suite_id: int | None = None

    @property
    def file(self) -> str:
        return self.path.partition("@")[0]


class _Runs(BaseModel):
    workflow_runs: list[_Run]


class _Output(BaseModel):
    title: str | None = None
    summary: str | None = None
    annotations_count: int = 0


class _Id(BaseModel):
    id: int
    slug: str = ""


class _Check(BaseModel):
    """A check run, or a job."""

    id: int
    name: str
    status: str | None = None
    conclusion: str | None
    html_url: str | None
    output: _Output = _Output()
    check_suite: _Id | None = None
    app: _Id | None = _Id(id=0, slug=_ACTIONS)

    @property
    def is_a_job(self) -> bool:
        return self.app is not None and self.app.slug == _ACTIONS


class _Checks(BaseModel):
    check_runs: list[_Check] = []
    jobs: list[_Check] = []


class _Annotation(BaseModel):
    path: str
    start_line: int
    annotation_level: str | None
    message: str | None


class _Status(BaseModel):
    context: str
    state: str
    description: str | None
    target_url: str | None


class _Statuses(BaseModel):
    statuses: list[_Status]


class _Workflow(BaseModel):
    path: str
    state: str


class _Workflows(BaseModel):
    workflows: list[_Workflow]


class Ci:
    def __init__(self, rest: Rest, home: str) -> None:
        self._rest = rest
        self._home = home
        self._pages = partial(rest.pages, per_page=100)
        self._runs: dict[str, list[_Run] | None] = {}
        self._has_jobs: set[str] = set()
        self.reads_all = True

    def reported(self, commit: str) -> Iterator[Reported]:
        runs = self._runs[commit] = self._rest.if_allowed(
            (self._home, "actions"), partial(self._runs_on, commit)
        )
        newest = {(run.file, run.event): run for run in runs or ()}
        latest: dict[tuple[object, str, str], _Check] = {}
        for check, run in sorted(
            self._checks(commit, runs, list(newest.values())), key=lambda pair: pair[0].id
        ):
            self._has_jobs |= {commit} if check.is_a_job else set()
            if run is None or run is newest[run.file, run.event]:
                source = run.file if run else check.app and check.app.id
                latest[source, check.name, run.event if run else ""] = check
        # A push and its pull request each start a workflow, and often one cancels the other.
        answered = {key[:2] for key, check in latest.items() if check.conclusion != "cancelled"}
        for key, check in latest.items():
            if check.conclusion != "cancelled" or key[:2] not in answered:
                state = _STATES.get(check.conclusion or check.status, "pending")
                yield Reported(check.name, state, check.html_url, partial(self._explain, check))
        for run in newest.values():
            made_none = not any(key[::2] == (run.file, run.event) for key in latest)
            is_replaced = run.conclusion == "cancelled" and any(
                key[0] == run.file for key in answered
            )
            if run.conclusion is None:
                yield Reported(
                    run.name or run.file, _STATES.get(run.status, "pending"), is_a_check=False
                )
            elif made_none and not is_replaced and _STATES.get(run.conclusion) != "passed":
                yield Reported(run.name or run.file, "stalled", is_a_check=False)
        for page in self._pages(f"{self._home}/commits/{commit}/status", _Statuses):
            for one in page.statuses:
                state = _STATES.get(one.state, "pending")
                yield Reported(
                    one.context, state, one.target_url, partial(str, one.description or "")
                )

    def unreported(self, commit: str, workflows: list[str]) -> list[str]:
        """After `reported`."""
        if (runs := self._runs[commit]) is None:
            return [] if commit in self._has_jobs else workflows
        if not (silent := set(workflows) - {run.file for run in runs}):
            return []
        pages = self._pages(f"{self._home}/actions/workflows", _Workflows)
        return sorted(
            silent
            - {
                one.path
                for page in pages
                for one in page.workflows
                if one.state.startswith("disabled")
            }
        )

    def _runs_on(self, commit: str) -> list[_Run]:
        pages = self._pages(f"{self._home}/actions/runs", _Runs, head_sha=commit)
        return sorted((run for page in pages for run in page.workflow_runs), key=lambda run: run.id)

    def _checks(
        self, commit: str, runs: list[_Run] | None, newest: list[_Run]
    ) -> list[tuple[_Check, _Run | None]]:
        def check_runs() -> list[_Check]:
            pages = self._pages(f"{self._home}/commits/{commit}/check-runs", _Checks)
            return [check for page in pages for check in page.check_runs]

        found = (
            check_runs()
            if runs is None
            else self._rest.if_allowed((self._home, "checks"), check_runs)
        )
        self.reads_all = found is not None
        if found is not None:
            by_suite = {run.check_suite_id: run for run in runs or ()}
            return [
                (one, by_suite.get(one.check_suite.id) if one.check_suite else None)
                for one in found
            ]
        return [
            (job, run)
            for run in newest
            for page in self._pages(f"{self._home}/actions/runs/{run.id}/jobs", _Checks)
            for job in page.jobs
        ]

    def _explain(self, check: _Check) -> str:
        """An Actions job leaves its `output` empty."""
        said = [check.output.title, cut(check.output.summary or "", _LOG_SHOWN)]
        if check.output.annotations_count:
            said.append(self._annotations(check))
        if check.is_a_job:
            said.append(
                self._rest.remember((self._home, check.id), partial(self._end_of_log, check))
            )
        return "\n".join(filter(None, said))

    def _annotations(self, check: _Check) -> str:
        page = next(
            self._pages(f"{self._home}/check-runs/{check.id}/annotations", list[_Annotation])
        )
        failures_first = sorted(page, key=lambda one: one.annotation_level != "failure")
        lines = (f"{one.path}:{one.start_line}: {one.message}" for one in failures_first)
        return "\n".join(lines)[:_ANNOTATIONS_SHOWN]

    def _end_of_log(self, job: _Check) -> str:
        """Up to its last error, as what follows is the runner's tidying up."""
        log = _TIME.sub(
            "", self._rest.end_of(f"{self._home}/actions/jobs/{job.id}/logs", _LOG_READ)
        )
        before, mark, after = printable(log).rpartition("##[error]")
        end = (before + after.partition("\n")[0] if mark else after)[-_LOG_SHOWN:].strip()
        return f"The end of its log:\n{end}" if end else ""
