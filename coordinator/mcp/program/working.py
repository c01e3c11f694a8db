"""The tools for runs and for the merge queue."""

import json
from functools import partial
from typing import Literal

from anyio.to_thread import run_sync
from pydantic import JsonValue

from coordinator.engine.core.backend import Backend
from coordinator.features.delivery import queue as merge_queue
from coordinator.features.program import news, owning
from coordinator.features.runs import control, submit
from coordinator.features.talking import edits, telling
from coordinator.mcp.program.caller import Caller, given
from coordinator.mcp.tools import Text, Tools
from coordinator.paging import Window
from coordinator.views import reports
from wavelease.api import wording
from wavelease.api.decisions import UNANSWERED
from wavelease.api.operations.declaring import body_of
from wavelease.api.program import NewsRequest
from wavelease.api.report import Report, RunSummary, TaskReport, TaskStatus
from wavelease.api.talking import EditRequest, RetryRequest, TellRequest
from wavelease.base.text import cut
from wavelease.errors import needed
from wavelease.plan import loader

_MOST_TASKS = 30


def add_to(tools: Tools, backend: Backend) -> None:
    @tools.destroys
    async def work(
        caller: Caller,
        action: Literal["submit", "status", "tell", "edit", "retry", "cancel", "wait"],
        run_id: Text | None = None,
        plan: dict[str, JsonValue] | Text | None = None,
        alias: Text | None = None,
        text: Text | None = None,
        changes: dict[str, JsonValue] | None = None,
        idempotency_key: Text | None = None,
        product: Text | None = None,
        timeout_seconds: float = 300,
    ) -> object:
        """submit: a whole `plan`, with repo, goal, initiative, deliver (pr or merge) and tasks.
        status: of a run, or its task `alias`. tell, retry: with `text` for the agent. edit:
        `changes` has any of description, run, verify, writes, timeout, model and setup. wait:
        returns at the next thing in the product that is worth telling your user."""
        if action == "wait":
            of_the_run = await run_sync(partial(owning.concerned, *caller.who, run_id=run_id))
            name = await run_sync(caller.product, product or next(iter(of_the_run), None))
            asked = body_of(NewsRequest, session=caller.session, timeout_seconds=timeout_seconds)
            return await news.wait(*caller.who, name, asked)
        if action == "submit":
            return await run_sync(_submit, caller, needed(plan, "plan"), idempotency_key)
        return await run_sync(
            _on_a_run, caller, action, needed(run_id, "run_id"), alias, text, changes
        )

    @tools.reads
    def queue(caller: Caller, action: Literal["list"] = "list", repo: Text | None = None) -> object:
        """The first 50 runs in all merge queues, or in that of `repo`, with their checks and risks.
        Only a person approves."""
        return [
            {"run_id": one.run_id, "repository": one.repository, "position": one.position}
            | {"commit": its.commit, "checked": wording.evidence(its), "risks": one.risks}
            | {"waiting_on": its.waiting_on, "approved_by": its.approved_by}
            | {"approval": its.approval, "pull_request": one.pull_request}
            for one in merge_queue.list_entries(*caller.who, repo, Window(limit=50)).items
            if (its := one.delivery)
        ]


def _submit(caller: Caller, written: dict[str, JsonValue] | str, key: str | None) -> object:
    content = written if isinstance(written, str) else json.dumps(written, ensure_ascii=False)
    plan = loader.load(content.encode(errors="replace"), "plan", find_roster=lambda _: None)
    if plan.repo in (None, ".") and not plan.workspace:
        plan.repo = caller.repo
    with caller.holding(*owning.concerned(*caller.who, initiative=plan.initiative, repo=plan.repo)):
        submitted = submit.submit(*caller.who, plan, key)
    return _in_short(submitted) | {"warnings": submitted.warnings}


def _on_a_run(
    caller: Caller,
    action: str,
    run_id: str,
    alias: str | None,
    text: str | None,
    changes: dict[str, JsonValue] | None,
) -> object:
    about = (*caller.who, run_id)
    if action == "status" and alias:
        return _task(reports.get_task(*caller.who, alias, run_id)[1], 10_000)
    if action == "status":
        return _status(reports.report(*about))
    with caller.holding(*owning.concerned(*caller.who, run_id=run_id)):
        if action == "tell":
            return telling.tell(
                *about, body_of(TellRequest, alias=alias, text=needed(text, "text"))
            )
        if action == "edit":
            return edits.edit(
                *about, body_of(EditRequest, **needed(changes, "changes") | given(alias=alias))
            )
        if action == "retry":
            return _in_short(
                telling.retry(*about, alias, body_of(RetryRequest, message=text).message)
            )
        return _in_short(control.cancel(*about))


def _in_short(run: RunSummary) -> dict[str, object]:
    return given(
        run_id=run.run_id,
        status=run.status,
        state=f"{wording.state(run)}: {wording.tally(run)}",
        delivery=run.delivery and wording.stage(run.delivery),
        held_up=run.delivery and run.delivery.waiting_on,
        pull_request=run.pull_request,
        spend=wording.spending(run.spend),
    )


def _status(report: Report) -> object:
    """Of a large run, first the tasks that are in trouble."""
    usual = (TaskStatus.DONE, TaskStatus.PENDING, TaskStatus.QUEUED)
    tasks = sorted(report.tasks, key=lambda task: task.status in usual)[:_MOST_TASKS]
    waiting = [one for one in report.decisions if one.status in UNANSWERED][:_MOST_TASKS]
    return _in_short(report) | {
        "tasks": [_task(task, 400) for task in tasks],
        "tasks_left_out": len(report.tasks) - len(tasks),
        "caveats": [one.text for one in report.caveats[:_MOST_TASKS]],
        "decisions": [{"question": cut(d.question, 1_000), "command": d.command} for d in waiting],
    }


def _task(task: TaskReport, room: int) -> dict[str, object]:
    error = task.attempts[-1].error if task.attempts and task.status != TaskStatus.DONE else None
    return given(
        alias=task.alias,
        status=task.status,
        waiting_on=task.waiting_on,
        verdict=task.verdict,
        findings=cut("\n".join(f"{one.severity}: {one.text}" for one in task.findings), room)
        or None,
        result=task.result and cut(task.result, room),
        error=error and cut(error, room),
    )
