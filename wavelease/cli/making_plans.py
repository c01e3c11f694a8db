"""Commands that write a plan for the user to look over: import and plan. Neither starts it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavelease.cli.terminal import remark, warn
from wavelease.errors import Code, PlanError, Problem, WaveleaseError
from wavelease.text import counted

if TYPE_CHECKING:
    from wavelease.cli.session import Session

commands = typer.Typer()

Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write the plan here.")]
Repo = Annotated[Path, typer.Option(exists=True, file_okay=False, help="The repository.")]

_DRAFTS = 3


@commands.command("import")
def import_tasks(
    file: Annotated[Path, typer.Argument(help="A task list of another tool's.")],
    output: Output = None,
    tag: Annotated[str | None, typer.Option(help="Which of Task Master's tags.")] = None,
    finished_too: Annotated[bool, typer.Option("--all", help="Finished work too.")] = False,
    group: Annotated[bool, typer.Option("--group", help="Join tiny neighbouring tasks.")] = False,
    goal: Annotated[str | None, typer.Option(help="What every agent is told it is for.")] = None,
    repo: Repo = Path(),
) -> None:
    """Make a plan of a Markdown checklist, or of spec-kit, OpenSpec, Task Master or beads tasks."""
    from wavelease import importing, repository
    from wavelease.cli.plan_output import put_out, repo_for, require_free
    from wavelease.importing import planning
    from wavelease.importing.items import Unreadable
    from wavelease.importing.scopes import Finder
    from wavelease.plan.writing import as_yaml

    require_free(output)
    listing, files = importing.read(file, tag), repository.files_in(str(repo.resolve()))
    try:
        drafts = planning.drafts(listing, Finder(files or ()), finished_too)
    except Unreadable as error:
        raise PlanError([Problem(error.message, str(file))]) from None
    for words in listing.remarks:
        remark(f"{file}: {words}")
    if not drafts:
        hint = "" if finished_too else "; --all includes finished work"
        raise PlanError([Problem(f"nothing in it is left to do{hint}", str(file))])
    tasks = planning.as_tasks(planning.grouped(drafts) if group else drafts)
    dynamic = sum(not task["writes"] for task in tasks)
    share = f"{len(drafts):,} of its {len(listing.items):,} entries"
    remark(f"{file} is {listing.kind}: {counted(len(tasks), 'task')}, from {share}.")
    if files is None:
        warn("this is no git repository with a commit; make it one, or correct the plan's `repo`")
    note = f"Imported from {listing.kind}. Nothing checks the work until you add a checker."
    note += "\nA task with `writes: []` named no path, and leases as it goes." * bool(dynamic)
    put_out(as_yaml({"goal": goal, "repo": repo_for(output, repo)}, tasks, note), output)


@commands.command()
def plan(
    goal: Annotated[str, typer.Argument(help="What is wanted, in words.")],
    output: Output = None,
    repo: Repo = Path(),
    budget: Annotated[float, typer.Option(help="For the drafting, in dollars.")] = 5,
    harness: Annotated[str | None, typer.Option(help="What runs the planner.")] = None,
    model: Annotated[str | None, typer.Option(help="The planner's model.")] = None,
) -> None:
    """Have a planner read the repository, and draft a plan."""
    from wavelease.cli.plan_output import put_out, repo_for, require_free
    from wavelease.cli.session import Session
    from wavelease.cli.submitting import send
    from wavelease.client.requests import body_of
    from wavelease.plan import drafting, roster_file
    from wavelease.plan.loader import load_roster
    from wavelease.plan.model import Plan
    from wavelease.repository import files_in

    require_free(output)
    if not goal.strip():
        raise WaveleaseError(Code.INVALID_REQUEST, "Say what the plan is for.")
    if files_in(here := str(repo.resolve())) is None:
        raise WaveleaseError(Code.INVALID_REPOSITORY, f"{here} is no git repository with a commit.")
    roster = load_roster(roster_file.read(here, "HEAD"))
    task = {"agent": "explore", "schema": drafting.SCHEMA, "model": model, "timeout": "30m"}
    with Session() as session:
        options: dict[str, object] = {
            "goal": goal,
            "repo": session.locate(here),
            "harness": harness,
            "max_extensions": _DRAFTS,
        }
        options |= {"budget": {"usd": budget}, "on_budget": "stop", "on_attempt_cap": "fail"}
        first = {**task, "alias": "draft-1", "description": drafting.BRIEF}
        run_id = send(session, body_of(Plan, **options, tasks=[first]), [], None)
        for number in range(1, _DRAFTS + 1):
            judged = drafting.judge(_result(session, run_id), goal, repo_for(output, repo), roster)
            if number == _DRAFTS or not (judged.errors or judged.flaws):
                break
            problems = counted(len(judged.errors + judged.flaws), "problem")
            remark(f"Draft {number} goes back, with {problems}.")
            again = {
                **task,
                "alias": f"draft-{number + 1}",
                "description": drafting.correction(judged),
            }
            session.extend(run_id, [again], after=[f"draft-{number}"])
    for problem in judged.errors + judged.flaws:
        warn(problem)
    put_out(judged.text, output)
    if judged.errors:
        remark(f"error: after {_DRAFTS} drafts it is still not valid; mend it by hand.", "red")
        raise typer.Exit(1)


def _result(session: "Session", run_id: str) -> str:
    from wavelease.cli import deciding, following, views
    from wavelease.report import RunStatus

    ask = deciding.ask if deciding.at_a_terminal() else None
    try:
        (report,) = following.watch(session, [run_id], None, None, ask)
    except KeyboardInterrupt:
        session.cancel(run_id)  # Nobody would take its draft.
        raise
    if report.status != RunStatus.COMPLETED:
        views.conclude(report, remark)
        raise typer.Exit(1 if report.ended_at else following.NEEDS_A_PERSON)
    return report.tasks[-1].result or ""
