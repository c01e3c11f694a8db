"""Commands for triggers, which start a plan by themselves."""

from typing import TYPE_CHECKING, Annotated

import typer

from wavelease.cli.runs.starting import Inputs, PlanFile, Repo
from wavelease.cli.terminal import AsJson, command, remark, show, show_json, show_table, warn, when

if TYPE_CHECKING:
    from wavelease.api.triggers import Trigger
    from wavelease.cli.session import Session

commands = typer.Typer()
trigger = typer.Typer(
    help="Start plans from a schedule, an issue, a red build or a webhook.", no_args_is_help=True
)
commands.add_typer(trigger, name="trigger")

Name = Annotated[str, typer.Argument(help="The trigger's name.")]


@trigger.command()
def add(
    name: Name,
    file: PlanFile,
    cron: Annotated[str | None, typer.Option(help='On this schedule, such as "0 2 * * *".')] = None,
    tz: Annotated[str | None, typer.Option(help="The schedule's time zone [default: UTC].")] = None,
    issue_label: Annotated[
        str | None, typer.Option(help="For each open issue with this label.")
    ] = None,
    ci_failed: Annotated[
        str | None, typer.Option(help="When this branch's head fails its checks.")
    ] = None,
    webhook: Annotated[bool, typer.Option("--webhook", help="For each signed request.")] = False,
    repo: Repo = None,
    inputs: Inputs = None,
    max_runs: Annotated[int, typer.Option(help="The most runs in a day.")] = 20,
    daily_usd: Annotated[float, typer.Option(help="The most dollars in a day.")] = 100,
    as_json: AsJson = False,
) -> None:
    """Add a trigger. For a webhook this prints its URL and, once, its secret."""
    from wavelease.cli.runs.submitting import content_of, given_inputs
    from wavelease.cli.session import Session
    from wavelease.git import repository
    from wavelease.plan.loader import load_as

    if sum(map(bool, (cron, issue_label, ci_failed, webhook))) != 1:
        raise typer.BadParameter("Give one of --cron, --issue-label, --ci-failed and --webhook.")
    plan = load_as(content_of(file), file, repo).with_inputs(**given_inputs(inputs))
    needs_a_forge = issue_label or ci_failed or plan.deliver == "pr"
    if needs_a_forge and plan.repo and (folder := repository.local_folder(plan.repo)):
        plan.repo = repository.origin_url(str(folder)) or plan.repo  # That is where the forge is.
    with Session() as session:
        made = session.add_trigger(
            name,
            session.authored(plan),
            cron=cron,
            tz=tz,
            issue_label=issue_label,
            ci_failed=ci_failed,
            webhook=webhook,
            max_runs=max_runs,
            daily_usd=daily_usd,
        )
        for words in plan._warnings:
            warn(words)
        if session.unattended:
            warn("it fires only while a stack stays up; start one with `wavelease up -d`")
        made = _with_whole_url(session, made)
    first = f", first at {when(made.next_at)} your time" if made.next_at else ""
    remark(f"Added {name}: {_cause(made)}{first}.")
    if as_json:
        show_json(made)
    elif made.secret:
        print(made.url, made.secret, sep="\n")


@trigger.command("list")
def list_triggers(as_json: AsJson = False) -> None:
    """List triggers, each with its latest firing."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        found = [_with_whole_url(session, one) for one in every(session.triggers)]
    if as_json:
        return show_json(found)
    rows = [
        (
            one.name,
            _cause(one),
            "".join(f"{when(f.at)} {f.outcome}" for f in one.firings),
            _state(one),
        )
        for one in found
    ]
    return show_table(["NAME", "FIRES", "LAST", ""], rows, "There are none.")


@trigger.command("show")
def show_trigger(name: Name, as_json: AsJson = False) -> None:
    """Show a trigger's firings, and why any was skipped."""
    from wavelease.base.money import format_dollars
    from wavelease.cli.session import Session

    with Session() as session:
        one = _with_whole_url(session, session.trigger(name))
    if as_json:
        return show_json(one)
    show(f"{one.name}: {_cause(one)}", "bold")
    ceilings = f"{one.max_runs} runs and {format_dollars(one.daily_usd)}"
    facts = {
        "Repository": one.repo,
        "URL": one.url,
        "Acts for": one.created_by,
        "A day": ceilings,
        "Now": _state(one),
    }
    for title in (title for title in facts if facts[title]):
        show(f"{title}: {facts[title]}")
    rows = [(when(f.at), f.cause, f.run_id, f.outcome, f.why) for f in one.firings]
    return show_table(["TIME", "CAUSE", "RUN", "OUTCOME", ""], rows, "It has not fired.")


@trigger.command()
def fire(name: Name, inputs: Inputs = None) -> None:
    """Start its plan now, and print the run id."""
    from wavelease.cli.runs.submitting import given_inputs
    from wavelease.cli.session import Session

    with Session() as session:
        run_id = session.fire_trigger(name, inputs=given_inputs(inputs)).run_id or ""
        print(run_id, flush=True)
        if session.unattended:
            warn(f"no stack stays up to run it; use `{command('wavelease', 'wait', run_id)}`")


@trigger.command()
def pause(name: Name) -> None:
    """Have it start nothing more. Its open runs go on."""
    from wavelease.client import Client

    with Client() as client:
        remark(f"{name} is {_state(client.pause_trigger(name))}.")


@trigger.command()
def resume(name: Name) -> None:
    """Let it fire again, and count its failures and ceilings afresh."""
    from wavelease.client import Client

    with Client() as client:
        remark(f"{name} is on, and acts for {client.resume_trigger(name).created_by}.")


@trigger.command()
def remove(name: Name) -> None:
    """Remove it. Its open runs go on."""
    from wavelease.client import Client

    with Client() as client:
        client.remove_trigger(name)
    remark(f"Removed {name}.")


def _with_whole_url(session: "Session", one: "Trigger") -> "Trigger":
    is_a_path = one.url and one.url.startswith("/")
    return one.model_copy(update={"url": f"{session.address}{one.url}"}) if is_a_path else one


def _cause(one: "Trigger") -> str:
    from wavelease.api import wording

    return wording.cause(one)


def _state(one: "Trigger") -> str:
    if one.paused_because:
        return f"paused: {one.paused_because}"
    return one.trouble or (f"next at {when(one.next_at)}" if one.next_at else "on")
