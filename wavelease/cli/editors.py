"""Commands for working from an editor, and for the hosted runs that it leaves behind."""

import json
import os
import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from wavelease.base.text import counted
from wavelease.cli.terminal import AsJson, RunArgument, remark, save, show, show_json, warn
from wavelease.errors import Code, WaveleaseError

commands = typer.Typer()


class Role(StrEnum):
    COORDINATOR = "coordinator"
    DIRECTOR = "director"
    EXTRACTION = "extraction"
    PROGRAM = "program"
    TELEMETRY = "telemetry"


@commands.command()
def init() -> None:
    """Write a starter plan, and register the MCP servers with Claude Code, Cursor and Codex."""
    from wavelease.editors import registration
    from wavelease.git.git import Git
    from wavelease.settings import Settings

    top = Git().maybe("rev-parse", "--show-toplevel")
    root = Path(top) if top else Path.cwd()
    for edit in registration.edits(root, Settings.load().home):
        if edit.content is not None:
            save(edit.file, edit.content)
        verb = "Kept " if edit.content is None else "Wrote"
        remark(f"{verb} {os.path.relpath(edit.file)}: {edit.purpose}")
    if top is None:
        warn("this is not a git repository, which the plan needs; run `git init`")
    if registration.own_command() != ["wavelease"]:
        warn("wavelease is not on PATH, so the files name this installation, and suit only you")
    remark(
        "Trust the servers when your editor asks. Then use the prompt `coordinate` or `program`."
    )


@commands.command()
def mcp(
    role: Annotated[Role, typer.Argument(help="Which tools to serve.")] = Role.COORDINATOR,
    repo: Annotated[
        Path, typer.Option(exists=True, file_okay=False, help="The folder that is worked in.")
    ] = Path(),
) -> None:
    """Serve MCP on standard input and output, with a token for that role only."""
    from wavelease.editors import bridge

    bridge.serve(role, repo.resolve())


@commands.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def director(context: typer.Context) -> None:
    """Open Claude Code with the director's tools and no others. Other arguments go to it."""
    from wavelease import prompts
    from wavelease.editors import registration
    from wavelease.harness import CLAUDE_WAITS_FOR_SERVERS, HarnessSettings
    from wavelease.settings import Settings

    own = Settings.load().harnesses.get("claude", HarnessSettings())
    program, *arguments = (own.command if own else None) or ["claude"]
    if own is None or (found := shutil.which(Path(program).expanduser())) is None:
        raise WaveleaseError(Code.UNAVAILABLE, "Claude Code is not installed, or is switched off.")
    server = registration.server([*registration.own_command(), "mcp", "director"])
    reading = (f"mcp__director__{tool}" for tool in ("runs_read", "items_read", "report"))
    options = {
        "mcp-config": json.dumps({"mcpServers": {"director": server | {"alwaysLoad": True}}}),
        "tools": "",
        "allowedTools": ",".join(reading),  # It asks before it changes anything.
        "setting-sources": "user",
        "append-system-prompt": prompts.text("direct"),
    }
    flags = ["--strict-mcp-config", *(f"--{name}={value}" for name, value in options.items())]
    env = {**CLAUDE_WAITS_FOR_SERVERS, **os.environ, **own.env}
    os.execve(found, [found, *arguments, *flags, *context.args], env)


@commands.command()
def finalize(run_id: RunArgument, as_json: AsJson = False) -> None:
    """End a hosted run: cancel what is unfinished, and keep the results."""
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.find_run(run_id)
        run = session.finalize(run_id)
        session.deliver_notifications(run_id)
    if as_json:
        show_json(run)
    remark(f"Run {run_id} is {run.status}.")


@commands.command()
def cleanup(
    older_than: Annotated[str, typer.Option(help="How long a run must have been quiet.")] = "30m",
    repo: Annotated[str | None, typer.Option(help="Only this repository's.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Archive hosted runs that were abandoned, and free their leases. Their history stays."""
    from wavelease.cli.runs.following import seconds
    from wavelease.cli.session import Session
    from wavelease.git.git import is_url

    age = seconds(older_than, "--older-than") or 0
    where = repo if repo is None or is_url(repo) else str(Path(repo).resolve())
    with Session() as session:
        cleaned = session.cleanup(max_age_seconds=age, repo=where, dry_run=dry_run)
    if as_json:
        show_json(cleaned)
    else:
        for run_id in cleaned.runs:
            show(run_id)
    remark(f"{'Would archive' if dry_run else 'Archived'} {counted(len(cleaned.runs), 'run')}.")
