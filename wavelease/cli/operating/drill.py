"""The `drill` command."""

import shutil
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavelease.base.text import counted, listed
from wavelease.cli.terminal import AsJson, remark, show, show_json, show_table
from wavelease.errors import Code, WaveleaseError, invalid

if TYPE_CHECKING:
    from wavelease.drill.conductor import Findings

commands = typer.Typer()

_OBJECTIONS_SHOWN = 10


class Database(StrEnum):
    POSTGRESQL = "postgresql"
    SQLITE = "sqlite"


@commands.command()
def drill(
    seed: Annotated[int, typer.Option(help="Fixes the plans and the order of the faults.")] = 1,
    faults: Annotated[int, typer.Option(min=0, help="How many to inject.")] = 24,
    database: Database = Database.POSTGRESQL,
    only: Annotated[str | None, typer.Option(help="These kinds of fault, with commas.")] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the logs and the repository.")] = False,
    as_json: AsJson = False,
) -> None:
    """Break a private fleet again and again while it works, and check every guarantee."""
    from wavelease.drill import conductor
    from wavelease.drill.faults import NEEDS, possible

    postgresql = database == Database.POSTGRESQL
    known = possible(postgresql)
    kinds = [name.strip() for name in only.split(",")] if only else known
    if unknown := [name for name in kinds if name not in known]:
        needs = NEEDS.get(name := unknown[0])
        why = f"{name} needs {needs}" if needs else f"there is no fault {name!r}"
        raise invalid(f"--only: {why}. These can be injected: {listed(known, 50)}.")
    folder = Path(tempfile.mkdtemp(prefix="wavelease-drill-"))
    remark(f"Starting a private fleet in {folder} ...")
    try:
        found = conductor.drill(folder, seed, faults, kinds, postgresql, remark)
        keep = keep or not found.held
    except WaveleaseError:
        keep = True
        raise
    finally:
        if keep:
            remark(f"The logs, the agents' records and the repository are in {folder}.")
        else:
            shutil.rmtree(folder, ignore_errors=True)
    (show_json if as_json else _show)(found)
    if (injected := sum(found.faults.values())) < faults:
        message = f"Only {injected} of {faults} faults found anything to hit."
        raise WaveleaseError(Code.UNAVAILABLE, message)
    raise typer.Exit(0 if found.held else 1)


def _show(found: "Findings") -> None:
    outcomes = ", ".join(f"{number} {outcome}" for outcome, number in found.attempts.items())
    work = f"{counted(found.runs, 'run')} and {counted(found.commits, 'commit')}"
    show(f"{counted(sum(found.faults.values()), 'fault')} in {found.seconds:.0f} s, over {work}.")
    show(f"Attempts: {outcomes}.")
    rows = [
        (
            "failed" if one.objections else "held" if one.checks else "untried",
            one.checks,
            one.guarantee,
        )
        for one in found.guarantees
    ]
    show_table(["", "CHECKS", "GUARANTEE"], rows)
    for verdict in found.guarantees:
        for objection in verdict.objections[:_OBJECTIONS_SHOWN]:
            show(f"{verdict.guarantee}: {objection}", "red")
