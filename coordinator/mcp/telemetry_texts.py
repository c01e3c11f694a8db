"""The telemetry tools' replies that are text."""

import json
from collections.abc import Iterable, Sequence

from coordinator.features.telemetry import bodies
from coordinator.features.telemetry.records import B, Recorded
from coordinator.features.telemetry.states import Saved, Snapshot
from coordinator.features.telemetry.stories import Story
from wavelease.base.durations import format_duration
from wavelease.base.text import headline, listed

_LATEST = 30


def summary(story: Story) -> str:
    its = story.session
    parts = (
        f" ({its.input_tokens:,} in, {its.output_tokens or 0:,} out)" if its.input_tokens else ""
    )
    facts = {
        "Status": its.status,
        "Worktree": its.worktree,
        "Ticket": its.ticket,
        "Title": its.title and headline(its.title, 200),
        "Branch": its.branch,
        "Parent": its.parent,
        "User": its.user,
        "Duration": format_duration(its.duration),
        "Tokens": f"{its.tokens:,}{parts}",
        "Iterations": str(its.iterations),
        "Result": its.final_result and json.dumps(its.final_result, ensure_ascii=False),
    }
    lists = {
        "Children": [f"{one.id}: {one.worktree}, {one.status}" for one in story.children],
        "Iterations": [
            f"{one.iteration_number}. {one.result}, after {headline(one.trigger)}: "
            f"{headline(one.error_summary, 200)}"
            for one in _bodies(story.iterations)
        ],
        "Events": [
            f"[{one.phase}] {one.event_type}: {headline(one.message, 200)}"
            for one in _bodies(story.events)
        ],
        "Walkthroughs": [
            f"{headline(one.scenario or one.url)}: {one.end.status if one.end else 'in progress'}"
            for one in _bodies(story.walkthroughs)
        ],
        "Files": [
            f"{file.file_id}: {file.name} ({file.artifact_type})"
            for some in story.files.values()
            for file in some
        ],
        "Comparisons": [f"{one.name}: {one.severity}" for one in reversed(story.comparisons)],
    }
    sections = [_section(name, lines, _LATEST) for name, lines in lists.items()]
    heading = "\n".join([f"# Session {its.id}", *(f"{k}: {v}" for k, v in facts.items() if v)])
    return _joined([heading, plan(story.steps[:_LATEST]), *sections])


def plan(steps: Sequence[Recorded[bodies.LoggedStep]]) -> str:
    done = sum(step.body.status == "completed" for step in steps)
    return _section(f"Plan: {done} of {len(steps)} completed", list(map(_step, steps)))


def state(saved: Saved) -> str:
    its = saved.state
    workspaces = [
        f"{id_}: {one.model_dump_json(exclude_none=True)}" for id_, one in its.workspaces.items()
    ]
    return _joined(
        [
            f"# Coordinator state {saved.session_id}\nSaved: {saved.at:%Y-%m-%d %H:%M:%S} UTC",
            _section("Workspaces", workspaces),
            _section("Pending tasks", its.pending_tasks or []),
            _section("Decisions", its.decisions),
            f"## Notes\n{its.notes}" if its.notes else "",
            *(f"## Snapshot of {at:%Y-%m-%d %H:%M}\n{_snapshot(one)}" for at, one in its.snapshots),
        ]
    )


def _snapshot(one: Snapshot) -> str:
    lines = [one.summary, *(f"- Decided: {text}" for text in one.key_decisions)]
    lines += [
        f"- Workspace {name}: {value}" for name, value in (one.workspace_states or {}).items()
    ]
    return "\n".join([*lines, *(f"- Pending: {text}" for text in one.pending_work)])


def _step(step: Recorded[bodies.LoggedStep]) -> str:
    one = step.body
    more = [
        step.id and f"step_id {step.id}",
        one.parent_step is not None and f"part of step {one.parent_step}",
        one.description,
        one.file_targets and f"files: {listed(one.file_targets)}",
        one.outcome and f"outcome: {one.outcome}",
    ]
    details = "".join(f"; {part}" for part in more if part)
    return f"{one.step_number}. [{one.status}] {one.title}{details}"


def _bodies(records: Sequence[Recorded[B]]) -> list[B]:
    return [record.body for record in records]


def _section(name: str, lines: Sequence[str], most: int | None = None) -> str:
    shown = lines[-most:] if most else lines
    heading = f"## {name}" + f" (the last {most})" * (len(shown) < len(lines))
    return "\n".join([heading, *(f"- {line}" for line in shown)]) if lines else ""


def _joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))
