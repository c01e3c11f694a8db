"""The command that runs a query."""

import json
import re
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
        rows = client.query_state(statement, list(map(_typed, param or ())), since=since).rows
    if as_json:
        return print(json.dumps(rows, indent=2))
    return show_table(
        list(rows[0]) if rows else [], [tuple(row.values()) for row in rows], "No rows."
    )


def _typed(given: str) -> str | float:
    """What is written as a number is one, or it would be greater than any `count(*)`."""
    is_a_number = re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", given)
    return json.loads(given) if is_a_number else given
