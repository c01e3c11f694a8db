"""Runs and tasks, as the CLI words them."""

import textwrap

from wavelease.api.caveats import as_text
from wavelease.api.decisions import UNANSWERED
from wavelease.api.delivery import Step
from wavelease.api.report import Report, RunStatus, RunSummary, TaskReport, TaskStatus
from wavelease.api.wording import (
    current_pass,
    evidence,
    has_spend,
    model_spending,
    spending,
    stage,
    state,
    tally,
    took,
)
from wavelease.base.text import headline
from wavelease.cli.branches import clone
from wavelease.cli.runs.deciding import describe
from wavelease.cli.terminal import STYLES, Say, command, show, show_table
from wavelease.git.git import is_url

_MOST_FAILURES = 10
_ROOM_FOR_CAVEATS = 20_000


def show_status(report: Report) -> None:
    show(f"Run {report.run_id} is {state(report)}: {tally(report)}", STYLES.get(report.status))
    facts = [("Goal", report.goal), ("Repository", report.repo), ("Branch", report.branch)]
    if behind := clone.how_far_behind(report):
        facts += [
            ("Base", behind),
            ("  To merge it in", command("wavelease", "sync", report.run_id)),
        ]
    facts += [("Spent", spending(report.spend))] if has_spend(report.spend) else []
    facts += [("  On", model_spending(one)) for one in report.spend.by_model]
    facts += [("Level", report.level if report.level.rank else None)]
    facts += [("Masked", "it is not yours to see" if report.masked else None)]
    facts += [("Initiative", report.initiative), ("Deferred", report.deferred)]
    facts += report.labels.items()
    for name, value in facts:
        if value:
            show(f"{name}: {headline(value)}")
    describe_delivery(report, show)
    show()
    rows = [(t.alias, t.agent, t.status, len(t.attempts) or "", _detail(t)) for t in report.tasks]
    show_table(["TASK", "AGENT", "STATUS", "ATTEMPTS", ""], rows)
    if report.steps:
        show()
        show_table(
            ["STEP", "TARGET", "FROM", "TO", "OUTCOME", "ON"], list(map(_step, report.steps))
        )
    _messages(report)
    _saved_work(report)
    _caveats(report, show)
    _failures(report, show)
    _decisions(report, show)


def describe_delivery(run: RunSummary, say: Say) -> None:
    if delivery := run.delivery:
        say(f"Its work is {stage(delivery)}.", None)
        facts = {
            "Pull request": run.pull_request,
            "Checked": ", ".join(evidence(delivery)),
            "Held up": delivery.waiting_on,
        }
        for name, value in facts.items():
            if value:
                say(f"{name}: {value}", None)


def conclude(report: Report, say: Say | None = None) -> None:
    """How a run ended, and what to do next."""
    say, run_id = say or show, report.run_id
    _failures(report, say)
    waits = _decisions(report, say) and report.ended_at is None
    need = "a decision" if waits else "a person"
    how = f"waits for {need}" if report.status == RunStatus.RUNNING else state(report)
    say(f"\nRun {run_id} {how}: {tally(report)}.", STYLES.get(report.status))
    time = [f"Took {took(report.created_at, report.ended_at)}."] if report.ended_at else []
    if cost := time + [f"Spent: {spending(report.spend)}."] * has_spend(report.spend):
        say(" ".join(cost), None)
    _caveats(report, say)
    steps: dict[str, str] = {}
    if report.delivery and report.delivery.deliver != "branch":
        describe_delivery(report, say)
        steps |= {"See it": command("wavelease", "diff", run_id)} if report.head else {}
    elif report.head and report.repo and report.branch:
        say(f"Its work is on the branch {report.branch}.", None)
        steps["See it"] = command("wavelease", "diff", run_id)
        if is_url(report.repo):
            steps["Merge it"] = command("git", "pull", "--no-rebase", report.repo, report.branch)
        elif report.status == RunStatus.COMPLETED:
            by_hand = command("git", "merge", report.branch)
            steps["Merge it"] = f"{command('wavelease', 'merge', run_id)}   (or: {by_hand})"
    elif report.branch:
        say("Nothing has landed.", None)
    else:
        steps["Results"] = command("wavelease", "status", run_id, "--json")
    if waits and report.pause_reason != "manual":
        steps["Go on"] = f"answer, then {command('wavelease', 'wait', run_id)}"
    elif report.status == RunStatus.RUNNING:
        reasons = (task.waiting_on for task in report.tasks if task.blocked_by == "held")
        if held := next(reasons, None):
            say(f"Held up: {held}", None)
        in_clone = report.delivery and report.delivery.clone
        steps["Go on"] = command("wavelease", "merge" if in_clone else "wait", run_id)
        if taken := next((t.alias for t in report.tasks if t.blocked_by == "takeover"), None):
            steps["Go on"] = command("wavelease", "handback", run_id, taken)
    elif report.status != RunStatus.COMPLETED:
        verb = "resume" if report.status == RunStatus.PAUSED else "retry"
        both = " && ".join(command("wavelease", one, run_id) for one in (verb, "wait"))
        steps["Go on"] = f"answer, then {both}" if waits else both
    if report.status == RunStatus.COMPLETED and any(task.harness for task in report.tasks):
        steps["Ask more"] = f"{command('wavelease', 'tell', run_id)} -m '...'"
    for name, step in steps.items():
        say(f"  {name + ':':10}{step}", None)


def _detail(task: TaskReport) -> str:
    last = task.attempts[-1] if task.attempts else None
    if task.status == TaskStatus.DONE:
        if task.changed is False:
            return "changed nothing"
        return task.verdict or (task.commit or "")[:10] or headline(task.result or "", 60)
    if task.status == TaskStatus.RUNNING and last:
        return f"on {last.worker}{current_pass(task)}{', stalled' * task.stalled}"
    if task.status == TaskStatus.WAITING and last and last.error:
        return f"{task.waiting_on} (last attempt: {headline(last.error)})"
    return task.waiting_on or ""


def _step(step: Step) -> tuple[str | None, ...]:
    commits = (step.before or "")[:10], step.commit[:10]
    outcome = step.outcome or "under way"
    return step.action, step.target, *commits, outcome, step.approval or step.reason


def _messages(report: Report) -> None:
    rows = [
        (task.alias, one.by, "delivered" if one.delivered else "waiting", headline(one.text, 60))
        for task in report.tasks
        for one in task.messages
    ]
    if rows:
        show()
        show_table(["MESSAGE TO", "FROM", "STATE", ""], rows)


def _saved_work(report: Report) -> None:
    undone = (task for task in report.tasks if task.status != TaskStatus.DONE)
    latest = {t.alias: one.saved_ref for t in undone for one in t.attempts if one.saved_ref}
    if latest:
        show()
        show_table(["SAVED WORK OF", "AT"], list(latest.items()))


def _caveats(report: Report, say: Say) -> None:
    if report.caveats:
        say("\nWorth knowing:", "yellow")
        say("\n".join([*as_text(report.caveats, _ROOM_FOR_CAVEATS), ""]), None)


def _decisions(report: Report, say: Say) -> bool:
    unanswered = [one for one in report.decisions if one.status in UNANSWERED]
    for decision in unanswered[:_MOST_FAILURES]:
        describe(decision, say)
    return bool(unanswered)


def _failures(report: Report, say: Say) -> None:
    failed = [task for task in report.tasks if task.status == TaskStatus.FAILED]
    for task in failed[:_MOST_FAILURES]:
        say(f"\n{task.alias} failed: {task.waiting_on}", "red")
        if not task.attempts:
            continue
        last = task.attempts[-1]
        if last.error:
            first, *rest = last.error.split("\n")
            say(textwrap.indent("\n".join([first, *rest[-12:]]), "  "), None)
        say(f"  Log:      {command('wavelease', 'logs', report.run_id, task.alias)}", None)
        if last.saved_ref:
            say(f"  Its work: {command('git', 'show', last.saved_ref)}", None)
