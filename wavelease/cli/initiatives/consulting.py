"""Commands for consults, and for the actions that they suggest."""

import time
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from wavelease.base.text import counted, headline
from wavelease.cli.terminal import AsJson, command, remark, show, show_json, show_table, when

if TYPE_CHECKING:
    from wavelease.api.consults import Consult
    from wavelease.cli.session import Session

commands = typer.Typer()
action = typer.Typer(help="Stage, execute and cancel suggested actions.", no_args_is_help=True)
commands.add_typer(action, name="action")

Initiative = Annotated[str, typer.Argument(help="An initiative's id.")]
ActionId = Annotated[str, typer.Argument(metavar="ID", help="An action's id.")]
_PATIENCE = 45.0


@commands.command()
def consult(
    initiative: Initiative,
    question: str,
    budget: Annotated[float, typer.Option(help="The most that it may cost, in dollars.")] = 2,
    harness: Annotated[str | None, typer.Option(help="What runs the planner.")] = None,
    model: Annotated[str | None, typer.Option(help="The planner's model.")] = None,
    as_json: AsJson = False,
) -> None:
    """Ask a planner about an initiative. It changes nothing."""
    from wavelease.cli.runs.following import watch
    from wavelease.cli.session import Session

    with Session() as session:
        asked = session.consult(
            initiative, question, budget_usd=budget, harness=harness, model=model
        )
        watch(session, [asked.consult_id], None, None, now_or_never=True)
        answered = session.consultation(asked.consult_id)
    show_json(answered) if as_json else _show_consult(answered)
    raise typer.Exit({"answered": 0, "failed": 1, "thinking": 3}[answered.status])


@commands.command()
def consults(
    initiative: Initiative,
    consult_id: Annotated[str | None, typer.Argument(help="Show this one whole.")] = None,
    sort: Literal["recency", "cost", "asker"] = "recency",
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 50,
    after: Annotated[str | None, typer.Option(help="Where the last page ended.")] = None,
    spend: Annotated[bool, typer.Option("--spend", help="This month's, by person.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show an initiative's consult log, one consult, or what they have cost."""
    from wavelease.base.money import format_dollars
    from wavelease.client import Client

    with Client() as client:
        if consult_id:
            return (show_json if as_json else _show_consult)(client.consultation(consult_id))
        if spend:
            month = client.consult_spend(initiative)
            sums = {**month.by_person, f"all, in {month.month}": month.initiative}.items()
            totals = [
                (
                    who,
                    s.consults,
                    *(f"{n:,}" for n in (s.tokens, s.input_tokens, s.output_tokens)),
                    format_dollars(s.usd),
                )
                for who, s in sums
            ]
            headings = ["ASKER", "CONSULTS", "TOKENS", "IN", "OUT", "COST"]
            return show_json(month) if as_json else show_table(headings, totals)
        page = client.consults(initiative, sort=sort, after=after, limit=limit)
    rows = [
        (
            c.consult_id,
            when(c.asked_at),
            c.asker,
            c.status,
            format_dollars(c.usd),
            headline(c.excerpt or f"({c.level})", 60),
        )
        for c in page.items
    ]
    headings = ["CONSULT", "ASKED", "BY", "STATUS", "COST", "QUESTION"]
    show_json(page) if as_json else show_table(headings, rows, "There are none.")
    return remark(f"For more, add --after {page.next}") if page.next else None


@action.command()
def stage(
    consult_id: str,
    index: Annotated[int, typer.Argument(help="The suggestion's number in the consult.")],
    confirmation: Annotated[
        str | None, typer.Option(help="another_member: someone else must execute it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Preview a suggestion, and have it wait for a member."""
    from wavelease.client import Client

    with Client() as client:
        staged = client.stage_action(consult_id, index, confirmation=confirmation)
    show_json(staged) if as_json else show(staged.preview)
    remark(f"{staged.action_id} is {staged.status}.")
    if staged.status == "open":
        remark(f"To do it:  {command('wavelease', 'action', 'execute', staged.action_id)}")


@action.command("list")
def list_actions(
    initiative: Initiative,
    task: Annotated[int | None, typer.Option(help="Only those on this backlog task.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the actions that are open or executing."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        found = list(every(session.pending_actions, initiative, task=task))
    if as_json:
        return show_json(found)
    for one in found:
        show(f"{one.action_id} ({one.status}, from {one.source}, by {one.staged_by})", "bold")
        show(f"{one.preview}\n")
    return None if found else remark("There are none.")


@action.command()
def execute(action_id: ActionId) -> None:
    """Make a staged action take effect."""
    from wavelease.cli.session import Session

    with Session() as session:
        _see_through(session, session.execute_action(action_id).action_id)


@action.command()
def cancel(action_id: ActionId) -> None:
    """Turn a staged action down."""
    from wavelease.cli.session import Session

    with Session() as session:
        _see_through(session, session.cancel_action(action_id).action_id)


def _see_through(session: "Session", action_id: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while (one := session.action(action_id)).outcome is None and time.monotonic() < deadline:
        session.start_policy_worker()
        time.sleep(0.1)
    remark(f"{action_id} is {one.status}: {one.outcome or 'it waits for the policy worker'}")
    raise typer.Exit(one.status == "failed")


def _show_consult(one: "Consult") -> None:
    from wavelease.base.money import format_dollars

    show(f"{one.answer or 'It has no answer yet.'}\n")
    for source in one.citations:
        show(f"  [{source.ref}] {source.title}", "dim")
    for suggested in one.suggested_actions:
        state = suggested.action_id or (suggested.failure and f"failed: {suggested.failure}")
        show(f"  {suggested.index}. {suggested.words}" + (f" ({state})" if state else ""))
    remark(f"{one.consult_id}: {counted(one.tokens, 'token')}, {format_dollars(one.usd)}.")
    if one.suggested_actions:
        remark(f"To preview one:  {command('wavelease', 'action', 'stage', one.consult_id)} NUMBER")
