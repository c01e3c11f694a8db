"""The shapes in which /mcp/director gives what the operations return: camelCase, and short."""

from collections import Counter

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from wavelease.api.decisions import UNANSWERED, Decision
from wavelease.api.directing import Board, Rollup
from wavelease.api.report import RunSummary, TaskReport, TaskStatus

Reply = dict[str, object]

_QUESTION = 120
# Their keys are a user's own.
_AS_GIVEN = ("labels", "context")
_RUN = {
    *("run_id", "goal", "status", "pause_reason", "dispatch", "interrupted"),
    *("repo", "branch", "labels", "spend", "summary", "created_at", "ended_at"),
}
_DECISION = {
    *("decision_id", "class_", "status", "effective_severity", "overdue"),
    *("run_id", "task", "due_at"),
}
_ITEM = {
    *("task_id", "alias", "agent", "status", "wave", "depends_on", "verdict", "stalled"),
    *("decision_id", "blockers", "passes_done", "passes_total"),
}


def paged(name: str, items: list[Reply], following: str | None) -> Reply:
    return {name: items, "page": {"next": following}}


def whole(view: BaseModel) -> Reply:
    reply = _fields(view)
    if isinstance(view, Decision) and view.status in UNANSWERED:
        reply["command"] = view.command
    if isinstance(view, Rollup):
        reply |= {"counts": reply["summary"], "blocked": _blocked([view])}
        del reply["resumable"]
    return reply


def run(summary: RunSummary) -> Reply:
    return _fields(summary, _RUN) | {"stalled": summary.driver_quiet}


def decision_summary(decision: Decision) -> Reply:
    return _fields(decision, _DECISION) | {"question": decision.question[:_QUESTION]}


def item(run_id: str, task: TaskReport) -> Reply:
    return _fields(task, _ITEM) | {
        "runId": run_id,
        "attempts": len(task.attempts),
        "blockType": task.blocked_by,
        "reason": task.waiting_on,
        # No decision holds it any more, so resuming its run is all that it needs.
        "resumable": task.blocked_by == "pause" and not task.decision_id,
    }


def board(all_open: Board) -> Reply:
    runs, counts, attempts = all_open.runs, Counter[TaskStatus](), Counter[str]()
    for one in runs:
        counts.update(one.summary)
        attempts.update({str(outcome): number for outcome, number in one.attempts.items()})
    charged = round(sum(one.spend.charged_usd for one in runs), 6)
    known = all(one.spend.usd is not None for one in runs)
    return {
        "counts": counts,
        "spend": {
            "usd": charged if known else None,
            "chargedUsd": charged,
            "tokens": sum(one.spend.tokens for one in runs),
        },
        "attempts": attempts,
        "stalled": [_fields(stuck) for one in runs for stuck in one.stalled],
        "blocked": _blocked(runs),
        "openDecisions": len(all_open.decisions),
        "coolDowns": list(map(_fields, all_open.cool_downs)),
        "runs": list(map(run, runs)),
    }


def _blocked(runs: list[Rollup]) -> Reply:
    items = [_fields(stuck) for one in runs for stuck in one.blocked]
    return {"items": items, "resumable": sum(one.resumable for one in runs)}


def _fields(view: BaseModel, only: set[str] | None = None) -> Reply:
    return _in_camel_case(view.model_dump(mode="json", include=only))


def _in_camel_case(fields: Reply) -> Reply:
    def inside(value: object) -> object:
        if isinstance(value, list):
            return list(map(inside, value))
        return _in_camel_case(value) if isinstance(value, dict) else value

    return {to_camel(key): v if key in _AS_GIVEN else inside(v) for key, v in fields.items()}
