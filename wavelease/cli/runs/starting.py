"""Commands that take a plan and see it through: demo, check, run, submit and wait."""

import json
from pathlib import Path
from typing import Annotated

import typer

from wavelease.cli.terminal import AsJson, command, show_json, warn, write

commands = typer.Typer()

PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="A YAML or JSON plan file.")]
Repo = Annotated[str | None, typer.Option(help="Use this path or git URL as the plan's `repo`.")]
Slots = Annotated[
    int | None,
    typer.Option(min=1, max=1000, help="Agents at once on the local stack [default: 4]."),
]
Uncommitted = Annotated[
    bool, typer.Option("--include-uncommitted", help="Start from a snapshot of the working tree.")
]
Key = Annotated[str | None, typer.Option(help="Submitting again with this key starts no new run.")]
Timeout = Annotated[str | None, typer.Option(help="Stop waiting after this long: 90s, 30m, 2h.")]


@commands.command()
def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Keep the repository afterwards.")] = False,
) -> None:
    """See a plan run on a throwaway repository. Needs no key."""
    from wavelease.cli.runs.demo import run_demo

    raise typer.Exit(run_demo(keep))


@commands.command()
def check(
    file: PlanFile,
    repo: Repo = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print only its graph.")] = False,
    as_json: AsJson = False,
) -> None:
    """Validate a plan, and show how it would run and what it could cost."""
    from wavelease.cli.runs import found_config
    from wavelease.cli.runs.dry_run import show_analysis
    from wavelease.cli.runs.submitting import prepare, with_roster
    from wavelease.git.repository import files_in
    from wavelease.plan.analysis import analyse
    from wavelease.plan.mermaid import flowchart
    from wavelease.settings import Settings

    plan, warnings = prepare(file, repo)
    plan, files = with_roster(plan), files_in(plan.repo, plan.base) if plan.repo else None
    settings = Settings.load()
    config, doubts = found_config.find(plan, files, settings)
    analysis = analyse(plan, warnings + doubts, files, settings.default_budget_usd)
    analysis.agent_config = config
    if as_json and not mermaid:
        return show_json(analysis)
    for warning in analysis.warnings:
        warn(warning)
    return write(flowchart(plan, analysis.contention)) if mermaid else show_analysis(file, analysis)


@commands.command()
def schema() -> None:
    """Print the plan file's JSON Schema, for editors."""
    from wavelease.plan.loader import Plan

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | Plan.model_json_schema(), indent=2))


@commands.command()
def run(
    file: PlanFile,
    repo: Repo = None,
    slots: Slots = None,
    include_uncommitted: Uncommitted = False,
    idempotency_key: Key = None,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Submit a plan and wait for it, with live progress."""
    from wavelease.cli.runs.following import follow, seconds
    from wavelease.cli.runs.submitting import prepare, send
    from wavelease.cli.session import Session

    limit = seconds(timeout)
    plan, warnings = prepare(file, repo, include_uncommitted)
    with Session() as session:
        if plan.dispatch == "fleet":
            session.require(plan.secrets)
            session.prepare_to_work(slots)
        run_id = send(session, plan, warnings, idempotency_key)
        raise typer.Exit(follow(session, [run_id], slots, limit, as_json))


@commands.command()
def submit(
    file: PlanFile,
    repo: Repo = None,
    include_uncommitted: Uncommitted = False,
    idempotency_key: Key = None,
) -> None:
    """Submit a plan, and print its run id."""
    from wavelease.cli.runs.submitting import prepare, send
    from wavelease.cli.session import Session

    plan, warnings = prepare(file, repo, include_uncommitted)
    with Session() as session:
        run_id = send(session, plan, warnings, idempotency_key)
        print(run_id, flush=True)
        if session.unattended and plan.dispatch == "fleet":
            wait_for_it = command("wavelease", "wait", run_id)
            warn(f"no stack stays up to run it; use `{wait_for_it}` or `wavelease up`")


@commands.command()
def wait(
    run_ids: Annotated[list[str], typer.Argument(metavar="RUN...", help="Run ids.")],
    slots: Slots = None,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Wait for runs, with live progress."""
    from wavelease.cli.runs.following import follow, seconds
    from wavelease.cli.session import Session

    limit = seconds(timeout)
    with Session() as session:
        raise typer.Exit(follow(session, run_ids, slots, limit, as_json))
