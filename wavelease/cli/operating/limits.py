"""Commands with which an administrator sets a tenant's limits and notification targets."""

from typing import Annotated

import typer

from wavelease.cli.terminal import AsJson, remark, show_json, show_table
from wavelease.errors import invalid

commands = typer.Typer()
notify = typer.Typer(help="Register where notifications can go.", no_args_is_help=True)
commands.add_typer(notify, name="notify")

Name = Annotated[str, typer.Argument(help="What plans call it, in `notify`.")]


@commands.command()
def limits(
    changes: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=VALUE]...",
            help="running, per_repo, weight.heavy, harness.command or monthly_usd; or =none.",
        ),
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="The tenant [default: your own].")] = None,
    as_json: AsJson = False,
) -> None:
    """Show or set the ceilings on running attempts, and on the month's spend."""
    from wavelease.base.money import format_dollars
    from wavelease.client import Client

    with Client() as client:
        report = client.limits(tenant=tenant)
        if changes:
            wanted = report.limits.model_dump(mode="json")
            for change in changes:
                _apply(wanted, change)
            report = client.set_limits(wanted, tenant=tenant)
    if as_json:
        return show_json(report)
    rows = []
    for name, value in report.limits.model_dump(mode="json").items():
        nested = value.items() if isinstance(value, dict) else [("", value or "none")]
        rows += [(f"{name}.{key}".rstrip("."), limit) for key, limit in nested]
    show_table(["LIMIT", "VALUE"], rows)
    extended = f", and {format_dollars(report.extended_usd)} added" if report.extended_usd else ""
    return remark(f"In {report.month}: {format_dollars(report.spent_usd)} spent{extended}.")


@notify.command()
def add(
    name: Name,
    url: Annotated[
        str, typer.Argument(help="https://... for a webhook; slack://... or mailto://...")
    ],
    always: Annotated[
        bool, typer.Option("--always", help="For all runs, and for decisions without one.")
    ] = False,
) -> None:
    """Register a target. For a webhook this prints its signing secret, once."""
    from wavelease.client import Client

    with Client() as client:
        target = client.add_target(name, url, always=always)
    remark(f"Registered {name}.")
    if target.secret:
        print(target.secret)


@notify.command("list")
def list_targets(as_json: AsJson = False) -> None:
    """List targets, without their URLs."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        found = list(every(session.targets))
    if as_json:
        return show_json(found)
    rows = [(t.name, t.kind, "everything" if t.always else "runs that name it") for t in found]
    return show_table(["NAME", "KIND", "TOLD OF"], rows, "There are none.")


@notify.command()
def remove(name: Name) -> None:
    """Remove a target."""
    from wavelease.client import Client

    with Client() as client:
        client.remove_target(name)
    remark(f"Removed {name}.")


def _apply(limits: dict[str, object], change: str) -> None:
    path, _, value = change.partition("=")
    name, _, key = path.replace("per-repo", "per_repo").replace("-usd", "_usd").partition(".")
    group = limits.get(name)
    if not value or name not in limits or bool(key) != isinstance(group, dict):
        message = f"{change!r} is not like running=8, weight.heavy=2 or monthly_usd=none."
        raise invalid(message)
    if not isinstance(group, dict):
        limits[name] = None if value == "none" else value
    elif value == "none":
        group.pop(key, None)
    else:
        group[key] = value
