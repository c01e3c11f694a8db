"""Commands that write a plan for the user to look over: import and plan. Neither starts it."""

from pathlib import Path
from typing import Annotated

import typer

from wavelease.base.text import counted
from wavelease.cli.terminal import remark, warn
from wavelease.errors import Code, PlanError, Problem, WaveleaseError, invalid

commands = typer.Typer()

Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write the plan here.")]
Repo = Annotated[Path, typer.Option(exists=True, file_okay=False, help="The repository.")]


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
    from wavelease.cli.planning.plan_output import put_out, repo_for, require_free
    from wavelease.git import repository
    from wavelease.plan import importing
    from wavelease.plan.importing import planning
    from wavelease.plan.importing.items import Unreadable
    from wavelease.plan.importing.scopes import Finder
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
    from wavelease.cli.planning import drafting
    from wavelease.cli.planning.plan_output import put_out, repo_for, require_free
    from wavelease.git.repository import files_in

    require_free(output)
    if not goal.strip():
        raise invalid("Say what the plan is for.")
    if files_in(here := str(repo.resolve())) is None:
        raise WaveleaseError(Code.INVALID_REPOSITORY, f"{here} is no git repository with a commit.")
    planner = drafting.Planner(goal, here, harness, model)
    judged = drafting.best_draft(planner, budget, repo_for(output, repo))
    for problem in judged.problems:
        warn(problem)
    put_out(judged.text, output)
    if judged.errors:
        remark("error: the last draft is not valid; mend it by hand.", "red")
        raise typer.Exit(1)
