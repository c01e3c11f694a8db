"""The `spend` command."""

import csv
import io
import json
from typing import Annotated

import typer

from wavelease.cli.terminal import AsJson, show_table, write

commands = typer.Typer()

_FIGURES = ("usd", "tokens", "attempts", "runs")


@commands.command()
def spend(
    since: Annotated[str | None, typer.Option(help="Only the last 12h, 7d, ...")] = None,
    by: Annotated[
        list[str] | None, typer.Option(help="Any of user,repo,model,outcome,day,label:NAME.")
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Show what has been spent, by whom and on what."""
    from wavelease.base.money import format_dollars
    from wavelease.client import Client

    keys = list(dict.fromkeys(key.strip() for given in by or () for key in given.split(",")))
    with Client() as client:
        found = [row.model_dump() for row in client.spend(since=since, by=keys).rows]
    rows = [{name: row[name] for name in (*keys, *_FIGURES)} for row in found]
    if as_json:
        print(json.dumps(rows, indent=2))
    elif as_csv:
        lines = [[*keys, *_FIGURES], *(map(_as_a_cell, row.values()) for row in rows)]
        csv.writer(text := io.StringIO()).writerows(lines)
        write(text.getvalue())
    else:
        for row in rows:
            row.update(usd=format_dollars(row["usd"]), tokens=f"{row['tokens']:,}")
        headings = [name.upper() for name in (*keys, *_FIGURES)]
        show_table(headings, [list(row.values()) for row in rows], "Nothing has been spent.")


def _as_a_cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").removesuffix(".")
    # A spreadsheet would take these for formulas.
    is_formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@"))
    return f"'{value}" if is_formula else value
