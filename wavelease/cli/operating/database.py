"""The `db` commands. They reach the database itself, not through a coordinator."""

import json
import subprocess
from pathlib import Path
from typing import Annotated

import typer

from wavelease.cli.terminal import AsJson, remark, show

commands = typer.Typer()
db = typer.Typer(help="Look after the database.", no_args_is_help=True)
commands.add_typer(db, name="db")


@db.command()
def upgrade(as_json: AsJson = False) -> None:
    """Migrate the database to this release. A coordinator does so too when it starts."""
    _show_revision(_ask(as_json, "upgrade"))


@db.command()
def status(as_json: AsJson = False) -> None:
    """Show the database's revision."""
    _show_revision(_ask(as_json, "status"))


@db.command()
def backup(
    folder: Annotated[Path | None, typer.Argument(help="[default: WAVELEASE_HOME/backups]")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a backup, and print its path. The folder keeps the newest five."""
    show(_ask(as_json, "backup", str(folder.absolute()) if folder else "")["backup"])


@db.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup, of SQLite or of PostgreSQL.")],
    as_json: AsJson = False,
) -> None:
    """Replace all that the database holds, after a backup of that. Stop all parts first."""
    found = _ask(as_json, "restore", str(file))
    remark(f"Restored {found['database']} from {file}.")
    remark("Runs that were open are paused. Each asks whether to go on, once the parts are up.")
    if found["backup"]:
        remark(f"What it held is in {found['backup']}.")


def _ask(as_json: bool, *arguments: str) -> dict[str, str]:
    """With `as_json`, the reply is printed and the command ends here."""
    from wavelease.local.programs import python

    done = subprocess.run(python("coordinator.store", *arguments), stdout=subprocess.PIPE)
    if done.returncode:
        raise typer.Exit(done.returncode)
    found: dict[str, str] = json.loads(done.stdout)
    if as_json:
        print(json.dumps(found, indent=2))
        raise typer.Exit
    return found


def _show_revision(found: dict[str, str]) -> None:
    if found["revision"] == found["latest"]:
        show(f"{found['database']} is up to date, at revision {found['revision']}.")
    else:
        at = f"at revision {found['revision']}" if found["revision"] else "empty"
        show(f"{found['database']} is {at}; this release uses {found['latest']}.")
