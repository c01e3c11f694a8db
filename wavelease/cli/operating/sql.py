"""The command that runs a query."""

import json
from typing import Annotated

import typer

from wavelease.cli.terminal import AsJson, show_table

commands = typer.Typer()


@commands.command()
def sql(
    statement: Annotated[str, typer.Argument(help="One SELECT, in SQLite's dialect.")],
    param: Annotated[
        list[str] | None, typer.Option(help="The value for a `?`; repeatable.")
    ] = None,
    since: Annotated[str | None, typer.Option(help="Only what is newer, such as 7d.")] = None,
    as_json: AsJson = False,
) -> None:
    """Query the views runs, tasks, attempts, decisions, events and spend."""
    from wavelease.client import Client

    with Client() as client:
        rows = client.query_state(statement, param or (), since=since).rows
    if as_json:
        return print(json.dumps(rows, indent=2))
    return show_table(
        list(rows[0]) if rows else [], [tuple(row.values()) for row in rows], "No rows."
    )
