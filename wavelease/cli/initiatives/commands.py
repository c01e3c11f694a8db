"""Commands for initiatives."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavelease.base.text import headline
from wavelease.cli.terminal import AsJson, remark, show_json, show_table, when

if TYPE_CHECKING:
    from wavelease.api.initiatives import Charter, Initiative
    from wavelease.cli.session import Session

commands = typer.Typer()
initiative = typer.Typer(help="Group runs under a charter.", no_args_is_help=True)
commands.add_typer(initiative, name="initiative")

_LEVEL = "UNCLASSIFIED, RESTRICTED, CONFIDENTIAL or SECRET."
_CONFIRMATION = "Who executes a staged action: member, or another_member than its stager."

Id = Annotated[str, typer.Argument(metavar="ID", help="An initiative's id.")]
Members = Annotated[list[str] | None, typer.Option("--member", help="A token's name; repeatable.")]
Capacity = Annotated[int | None, typer.Option(help="The most attempts at once; 0 for any.")]


@initiative.command()
def create(
    name: Id,
    charter: Annotated[Path, typer.Argument(help="A YAML file, with at least `goal`.")],
    product: Annotated[str | None, typer.Option(help="Keep it to this product.")] = None,
    members: Members = None,
    capacity: Capacity = None,
    level: Annotated[str, typer.Option(help=_LEVEL)] = "UNCLASSIFIED",
    confirmation: Annotated[str, typer.Option(help=_CONFIRMATION)] = "member",
) -> None:
    """Create an initiative, and ask for the approval of its charter."""
    from wavelease.cli.session import Session

    read = _charter(charter)
    with Session() as session:
        made = session.create_initiative(
            name,
            read,
            product=product,
            members=members or (),
            capacity=capacity or None,
            level=level,
            confirmation=confirmation,
        )
        _say_how_it_stands(session, made)


@initiative.command()
def change(
    name: Id,
    charter: Annotated[Path | None, typer.Option(help="It needs approval again.")] = None,
    members: Members = None,
    add_member: Annotated[list[str] | None, typer.Option(help="Repeatable.")] = None,
    remove_member: Annotated[list[str] | None, typer.Option(help="Repeatable.")] = None,
    capacity: Capacity = None,
    level: Annotated[str | None, typer.Option(help=_LEVEL)] = None,
    confirmation: Annotated[str | None, typer.Option(help=_CONFIRMATION)] = None,
) -> None:
    """Change its charter, members, capacity, level or confirmation policy."""
    from wavelease.cli.session import Session

    read = _charter(charter) if charter else None
    with Session() as session:
        changed = session.change_initiative(
            name,
            charter=read,
            members=members,
            add_members=add_member or (),
            remove_members=remove_member or (),
            capacity=capacity,
            level=level,
            confirmation=confirmation,
        )
        _say_how_it_stands(session, changed)


@initiative.command("list")
def list_initiatives(
    archived: Annotated[bool, typer.Option("--all", help="Archived ones too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List initiatives, newest first."""
    from wavelease.api.wording import standing
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        found = list(every(session.initiatives, archived=archived))
    if as_json:
        return show_json(found)
    rows = [(i.initiative_id, standing(i), i.owner, headline(i.charter.goal, 60)) for i in found]
    return show_table(["INITIATIVE", "STATUS", "OWNER", "GOAL"], rows, "There are none.")


@initiative.command()
def summary(name: Id, as_json: AsJson = False) -> None:
    """Show what someone who takes it up again needs to know."""
    from wavelease.cli.initiatives.summary import show_summary
    from wavelease.client import Client

    with Client() as client:
        (show_json if as_json else show_summary)(client.initiative(name))


@initiative.command()
def events(name: Id, as_json: AsJson = False) -> None:
    """Print what has happened to the initiative itself."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        found = list(every(session.initiative_events, name, limit=1000))
    if as_json:
        return show_json(found)
    rows = [(when(e.at, "%Y-%m-%d %H:%M:%S"), e.kind, e.actor, e.message) for e in found]
    return show_table(["TIME", "EVENT", "BY", ""], rows)


@initiative.command()
def own(
    name: Id, lasts: Annotated[str, typer.Option("--for", help="At most 24h.")] = "15m"
) -> None:
    """Become the one member who may change it, or stay so for longer."""
    from wavelease.client import Client

    with Client() as client:
        owned = client.own_initiative(name, lasts)
    remark(f"{owned.owner} owns {name} until {when(owned.owner_until)}.")


@initiative.command()
def complete(
    name: Id,
    lessons: Annotated[str | None, typer.Option(help="What later work should know.")] = None,
) -> None:
    """End it, if nothing is unfinished, and keep its lessons."""
    from wavelease.cli.session import Session

    with Session() as session:
        _say_how_it_stands(session, session.complete_initiative(name, lessons))
    if not lessons:
        remark(
            f"What has it taught? `wavelease initiative complete {name} --lessons TEXT` keeps that."
        )


@initiative.command()
def export(name: Id) -> None:
    """Print all of it that you may see, as JSON."""
    from wavelease.client import Client

    with Client() as client:
        show_json(client.export_initiative(name))


def _add_plain_command(verb: str, words: str) -> None:
    @initiative.command(verb, help=words)
    def plain(name: Id) -> None:
        from wavelease.cli.session import Session

        with Session() as session:
            _say_how_it_stands(session, getattr(session, f"{verb}_initiative")(name))


_add_plain_command("release", "Give up owning it.")
_add_plain_command("pause", "Start nothing new in any of its runs, and merge none.")
_add_plain_command("resume", "Let its runs go on.")
_add_plain_command("archive", "Hide it from lists. Its history stays.")
_add_plain_command("restore", "Bring it back from the archive.")


def _charter(file: Path) -> "Charter":
    from wavelease.api.initiatives import Charter
    from wavelease.plan.loader import load_section, read

    return load_section(Charter, read(file), str(file))


def _say_how_it_stands(session: "Session", one: "Initiative") -> None:
    from wavelease.api.decisions import UNANSWERED
    from wavelease.api.wording import standing
    from wavelease.cli.runs.deciding import describe

    remark(f"The initiative {one.initiative_id} is {standing(one)}.")
    if one.approval and (decision := session.decision(one.approval)).status in UNANSWERED:
        describe(decision, remark)
