"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import signal
import sys

import typer

from wavelease.cli import editors, triggers
from wavelease.cli.initiatives import backlog, consulting, products
from wavelease.cli.initiatives import commands as initiatives
from wavelease.cli.knowledge import commands as knowledge
from wavelease.cli.knowledge import extracting, files
from wavelease.cli.operating import admin, database, drill, limits, servers, spend, sql
from wavelease.cli.overview import Overview
from wavelease.cli.planning import commands as planning
from wavelease.cli.runs import control, delivering, directing, reading, starting
from wavelease.cli.talking import commands as talking
from wavelease.cli.terminal import remark
from wavelease.errors import WaveleaseError
from wavelease.git.git import GitError

app = typer.Typer(
    help="Run fleets of background coding agents on shared git repositories.",
    no_args_is_help=True,
    cls=Overview,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in (
    starting,
    planning,
    reading,
    control,
    directing,
    delivering,
    initiatives,
    consulting,
    backlog,
    products,
    knowledge,
    extracting,
    files,
    editors,
    servers,
    admin,
    database,
    limits,
    spend,
    drill,
    talking,
    triggers,
    sql,
):
    app.add_typer(module.commands)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("wavelease"))
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    pass


def main() -> None:
    # All three end a command as Ctrl-C does, so that it lets go of the local stack in good order.
    # SIGINT is set too because a shell starts background commands with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="wavelease")
    except (WaveleaseError, GitError) as error:
        for line in str(error).split("\n"):
            remark(f"error: {line}", "red")
        sys.exit(2 if isinstance(error, WaveleaseError) and error.bad_input else 1)
