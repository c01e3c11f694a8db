"""Commands for an initiative's backlog."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavelease.base.text import headline, listed
from wavelease.cli.initiatives.consulting import Initiative
from wavelease.cli.terminal import AsJson, remark, show, show_json, show_table, when
from wavelease.errors import Code, WaveleaseError

if TYPE_CHECKING:
    from wavelease.api.actions import BacklogTask
    from wavelease.cli.session import Session

commands = typer.Typer()
backlog = typer.Typer(
    help="Keep an initiative's tasks that are in no run yet.", no_args_is_help=True
)
commands.add_typer(backlog, name="backlog")

Number = Annotated[int, typer.Argument(min=1, max=10**9, help="A backlog task's number.")]
Text = Annotated[str | None, typer.Option()]
Clearable = Annotated[str | None, typer.Option(help="Empty clears it.")]
Priority = Annotated[str | None, typer.Option(help="urgent, high, normal or low.")]
Due = Annotated[str | None, typer.Option(help="Like 2030-01-31. Empty clears it.")]
Where = Annotated[str | None, typer.Option(help="Where an agent is to work on it.")]
_ASSIGNEE = "A person; or an agent, which starts a run."


@backlog.command()
def add(
    initiative: Initiative,
    title: str,
    description: Text = None,
    priority: Priority = None,
    assignee: Annotated[str | None, typer.Option(help=_ASSIGNEE)] = None,
    repo: Where = None,
    due: Due = None,
    cycle: Text = None,
) -> None:
    """Add a task, and print its number."""
    from wavelease.cli.session import Session

    fields = _given(
        description=description, priority=priority, assignee=assignee, due_date=due, cycle=cycle
    )
    with Session() as session:
        task = session.add_to_backlog(
            initiative, title, **fields, repo=repo and session.locate(repo)
        )
        show(str(task.number))
        _see_to_its_run(session, initiative, task, bool(assignee))


@backlog.command()
def change(
    initiative: Initiative,
    number: Number,
    title: Text = None,
    description: Text = None,
    priority: Priority = None,
    status: Annotated[
        str | None, typer.Option(help="todo, in_progress, done, deferred or cancelled.")
    ] = None,
    assignee: Annotated[str | None, typer.Option(help=f"{_ASSIGNEE} Empty clears it.")] = None,
    repo: Where = None,
    due: Due = None,
    cycle: Clearable = None,
) -> None:
    """Change a task."""
    from wavelease.cli.session import Session

    fields = _given(title=title, description=description, priority=priority, status=status)
    fields |= _given(assignee=assignee, due_date=due, cycle=cycle)
    with Session() as session:
        fields |= _given(repo=repo and session.locate(repo))
        task = session.change_backlog_task(initiative, number, **fields)
        remark(f"Task {number} is changed.")
        _see_to_its_run(session, initiative, task, bool(assignee or repo))


@backlog.command()
def comment(initiative: Initiative, number: Number, text: str) -> None:
    """Comment on a task. The agent that it is assigned to gets that as a message."""
    from wavelease.cli.session import Session

    with Session() as session:
        session.comment_on_backlog_task(initiative, number, text)
        task = session.backlog_task(initiative, number)
        _see_to_its_run(session, initiative, task, bool(task.assignee))


@backlog.command("list")
def list_tasks(
    initiative: Initiative,
    everything: Annotated[bool, typer.Option("--all", help="Ended and planned ones too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the backlog, the most urgent first."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        found = list(every(session.backlog, initiative, everything=everything))
    rows = [
        (
            t.number,
            t.priority,
            f"{t.in_its_run or 'was'} in {t.run_id}" if t.run_id else t.status,
            t.assignee,
            t.due_date,
            t.cycle,
            headline(t.title, 60),
        )
        for t in found
    ]
    headings = ["TASK", "PRIORITY", "STATUS", "ASSIGNEE", "DUE", "CYCLE", "TITLE"]
    show_json(found) if as_json else show_table(headings, rows, "It is empty.")


@backlog.command("show")
def show_task(initiative: Initiative, number: Number, as_json: AsJson = False) -> None:
    """Show a task, with what has happened to it and been proposed for it."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        task = session.backlog_task(initiative, number)
        events = list(every(session.initiative_events, initiative, task=number))
        comments = list(every(session.backlog_comments, initiative, number=number))
    if as_json:
        return show_json(task)
    for name, value in (
        task.model_dump(exclude={"created_at"}) | {"links": listed(task.links)}
    ).items():
        if value:
            show(f"{name.replace('_', ' ').capitalize()}: {value}")
    for one in comments:
        show(f"\n{one.author}, {when(one.at)}", "bold")
        show(one.text)
    show()
    return show_table(["TIME", "BY", ""], [(when(e.at), e.actor, e.message) for e in events])


@backlog.command()
def plan(
    initiative: Initiative,
    numbers: Annotated[list[int] | None, typer.Argument(help="Default: all that are open.")] = None,
    cycle: Annotated[str | None, typer.Option(help="Only this cycle's.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write it here.")] = None,
) -> None:
    """Print a plan for backlog tasks. Running it takes them out of the backlog."""
    from wavelease.api.actions import alias_of
    from wavelease.cli.planning.plan_output import put_out, repo_for
    from wavelease.cli.session import Session
    from wavelease.client.pages import every
    from wavelease.plan.writing import as_yaml

    with Session() as session:
        found = list(every(session.backlog, initiative))
    if absent := set(numbers or ()) - {task.number for task in found}:
        raise WaveleaseError(Code.NOT_FOUND, f"Task {min(absent)} is not open in the backlog.")
    chosen = [t for t in found if (not numbers or t.number in numbers) and cycle in (None, t.cycle)]
    if not chosen:
        raise WaveleaseError(Code.NOT_FOUND, "The backlog has no such open task.")
    tasks = [
        {
            "alias": alias_of(t.number),
            "description": f"{t.title}\n\n{t.description}".strip(),
            "writes": [],
        }
        for t in chosen
    ]
    options = {"goal": f"From the backlog of {initiative}", "initiative": initiative}
    note = "Each task leases as it goes. Name its `writes` and `depends_on` where you know them."
    put_out(as_yaml({**options, "repo": repo_for(output)}, tasks, note), output)


def _see_to_its_run(
    session: "Session", initiative: str, task: "BacklogTask", is_assigned: bool
) -> None:
    from wavelease.cli import background
    from wavelease.client.pages import every

    said = (
        list(every(session.backlog_comments, initiative, number=task.number)) if is_assigned else []
    )
    if said and said[-1].kind == "note":
        remark(said[-1].text)
    if is_assigned and task.run_id and not session.summary(task.run_id).ended_at:
        background.go_on(session, task.run_id, None)


def _given(**fields: str | None) -> dict[str, object]:
    given = {name: value for name, value in fields.items() if value is not None}
    return {
        name: value if name == "description" else value or None for name, value in given.items()
    }
