"""Commands that take a plan and see it through: demo, do, check, run, submit and wait."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from wavelease.cli.terminal import AsJson, Detach, command, show_json, warn, write

commands = typer.Typer()

PlanFile = Annotated[
    Path, typer.Argument(metavar="PLAN", help="A YAML or JSON plan file, or - to read one.")
]
Repo = Annotated[str | None, typer.Option(help="Use this path or git URL as the plan's `repo`.")]
Repos = Annotated[
    list[str] | None,
    typer.Option(
        "--repo", help="Use this path or git URL as the plan's `repo`. Repeat it for a run on each."
    ),
]
Product = Annotated[
    str | None, typer.Option(help="Make a run on each of this product's repositories.")
]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", metavar="NAME=VALUE", help="Set one of the plan's inputs."),
]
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
    repos: Annotated[
        list[str] | None, typer.Option("--repo", help="Use this path or git URL.")
    ] = None,
    inputs: Inputs = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print only its graph.")] = False,
    as_json: AsJson = False,
) -> None:
    """Validate a plan, and show how it would run and what it could cost."""
    from wavelease.cli.runs import estimates, found_config
    from wavelease.cli.runs.dry_run import show_analysis
    from wavelease.cli.runs.submitting import prepare, with_roster
    from wavelease.git.repository import files_at, files_in
    from wavelease.plan.analysis import analyse
    from wavelease.plan.expanding import expand
    from wavelease.plan.mermaid import flowchart
    from wavelease.settings import Settings

    if repos and repos[1:]:
        raise typer.BadParameter("`check` looks at one repository at a time.")
    plan, warnings = prepare(file, repos[0] if repos else None, inputs=inputs)
    plan = expand(plan, lambda filled: files_at(filled.repo or "", filled.base))
    warnings += [
        f"task {task.alias!r} is shown once, and fans out after {task.for_each.result_of!r}"
        for task in plan.tasks
        if task.for_each
    ]
    plan, files = with_roster(plan), files_in(plan.repo, plan.base) if plan.repo else None
    settings = Settings.load()
    config, doubts = found_config.find(plan, files, settings)
    analysis = analyse(plan, warnings + doubts, files, settings.default_budget_usd)
    analysis.agent_config = config
    analysis.estimate = None if mermaid else estimates.before_submitting(plan, settings)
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
    repos: Repos = None,
    product: Product = None,
    inputs: Inputs = None,
    slots: Slots = None,
    include_uncommitted: Uncommitted = False,
    idempotency_key: Key = None,
    timeout: Timeout = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Submit a plan and wait for it, with live progress."""
    from wavelease.cli.runs import many
    from wavelease.cli.runs.following import patience, see_through
    from wavelease.cli.runs.submitting import content_of, prepare
    from wavelease.cli.session import Session

    limit = patience(timeout, detach)
    for_repo = partial(
        prepare, file, uncommitted=include_uncommitted, inputs=inputs, content=content_of(file)
    )
    if product or (repos and repos[1:]):
        with Session() as session:
            session.prepare_to_work(slots)
            found = many.repositories(session, repos or [], product)
            results = many.submit(session, found, for_repo, idempotency_key, to_run=True)
            raise typer.Exit(many.see_through(session, results, slots, limit, detach, as_json))
    plan, warnings = for_repo(repos[0] if repos else None)
    raise typer.Exit(see_through(plan, warnings, idempotency_key, slots, limit, detach, as_json))


@commands.command()
def do(
    text: Annotated[str, typer.Argument(help="What is to be done, or - to read that.")],
    verify: Annotated[str | None, typer.Option(help="A command that must pass.")] = None,
    writes: Annotated[
        list[str] | None, typer.Option(help="A path that it may change. By default, any.")
    ] = None,
    review: Annotated[bool, typer.Option("--review", help="Have a reviewer check it.")] = False,
    budget: Annotated[str | None, typer.Option(help="In dollars [default: 25].")] = None,
    harness: Annotated[str | None, typer.Option(help="Such as claude or codex.")] = None,
    model: Annotated[str | None, typer.Option(help="By default, the harness's own.")] = None,
    deliver: Annotated[str | None, typer.Option(help="branch, pr or merge.")] = None,
    repo: Annotated[str | None, typer.Option(help="A path or git URL [default: .].")] = None,
    setup: Annotated[str | None, typer.Option(help="A command that a checkout needs.")] = None,
    include_uncommitted: Uncommitted = False,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Have an agent do one task on this repository."""
    from wavelease.cli.runs.following import see_through
    from wavelease.cli.runs.one_task import plan_for
    from wavelease.cli.runs.submitting import looked_over

    task: dict[str, object] = {"verify": verify, "writes": writes, "model": model}
    options: dict[str, object] = {"harness": harness, "deliver": deliver, "setup": setup}
    options["budget"] = budget if budget in (None, "none") else {"usd": budget}
    plan = plan_for(text, task, options, review, repo)
    warnings = looked_over(plan, Path(), include_uncommitted)
    raise typer.Exit(see_through(plan, warnings, None, None, None, detach, as_json))


@commands.command()
def submit(
    file: PlanFile,
    repos: Repos = None,
    product: Product = None,
    inputs: Inputs = None,
    include_uncommitted: Uncommitted = False,
    idempotency_key: Key = None,
) -> None:
    """Submit a plan, and print its run id."""
    from wavelease.cli.runs import many
    from wavelease.cli.runs.submitting import content_of, prepare, send
    from wavelease.cli.session import Session

    for_repo = partial(
        prepare, file, uncommitted=include_uncommitted, inputs=inputs, content=content_of(file)
    )
    if product or (repos and repos[1:]):
        with Session() as session:
            found = many.repositories(session, repos or [], product)
            results = many.submit(session, found, for_repo, idempotency_key, to_run=False)
        print("".join(f"{one.run_id}\n" for one in results if one.run_id), end="")
        raise typer.Exit(int(any(one.error for one in results)))
    plan, warnings = for_repo(repos[0] if repos else None)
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
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Wait for runs, with live progress."""
    from wavelease.cli.runs.following import follow, last_old_event, leave_running, patience
    from wavelease.cli.session import Session

    limit = patience(timeout, detach)
    with Session() as session:
        run_ids = list(map(session.find_run, run_ids))
        if not detach:
            old = {run_id: last_old_event(session, run_id) for run_id in run_ids}
            raise typer.Exit(follow(session, run_ids, slots, limit, as_json, after=old))
        for run_id in run_ids:
            leave_running(session, session.take_up(run_id).run_id, slots, as_json)
