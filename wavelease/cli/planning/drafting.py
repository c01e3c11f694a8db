"""Has a planner draft a plan until it is sound. Each draft is a run of one read-only task."""

from dataclasses import dataclass

import typer

from wavelease.api.operations.declaring import body_of
from wavelease.api.report import Report, RunStatus
from wavelease.base.text import counted
from wavelease.cli.runs import deciding, following, views
from wavelease.cli.runs.submitting import send
from wavelease.cli.session import Session
from wavelease.cli.terminal import remark
from wavelease.plan import drafting, roster_file
from wavelease.plan.loader import Plan, load_roster

_MOST_DRAFTS = 3


@dataclass(frozen=True)
class Planner:
    goal: str
    repository: str
    harness: str | None
    model: str | None

    def draft(self, session: Session, alias: str, brief: str, usd: float) -> Report:
        task = {"alias": alias, "agent": "explore", "description": brief, "model": self.model}
        plan = body_of(
            Plan,
            goal=self.goal,
            repo=session.locate(self.repository),
            harness=self.harness,
            budget={"usd": usd},
            on_budget="stop",
            on_attempt_cap="fail",
            tasks=[{**task, "schema": drafting.SCHEMA, "timeout": "30m"}],
        )
        run_id = send(session, plan, [], None)
        ask = deciding.ask if deciding.at_a_terminal() else None
        try:
            (report,) = following.watch(session, [run_id], None, None, ask, now_or_never=True)
        except KeyboardInterrupt:
            session.cancel(run_id)  # Nobody would take its draft.
            raise
        if report.status != RunStatus.COMPLETED:
            views.conclude(report, remark)
        return report


def best_draft(planner: Planner, usd: float, repo: str) -> drafting.Judged:
    """The drafts share `usd`. If a later one fails or is not valid, a valid one is not lost."""
    roster = load_roster(roster_file.read(planner.repository, "HEAD"))
    judged, valid, brief = None, None, drafting.BRIEF
    with Session() as session:
        for number in range(1, _MOST_DRAFTS + 1):
            if judged:
                problems = counted(len(judged.problems), "problem")
                remark(f"Draft {number - 1} goes back, with {problems}.")
                brief = drafting.correction(judged)
            report = planner.draft(session, f"draft-{number}", brief, usd)
            if report.status != RunStatus.COMPLETED:
                break
            judged = drafting.judge(report.tasks[0].result or "", planner.goal, repo, roster)
            valid = valid if judged.errors else judged
            usd -= report.spend.charged_usd
            if usd <= 0 or not judged.problems:
                break
    if judged is None:
        raise typer.Exit(1 if report.ended_at else following.NEEDS_A_PERSON)
    return valid or judged
