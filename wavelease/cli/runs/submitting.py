"""Gets a plan file ready and sends it, refusing what it can before any server is started."""

import sys
from collections.abc import Sequence
from pathlib import Path

from wavelease.cli.session import Session
from wavelease.cli.terminal import warn
from wavelease.errors import invalid
from wavelease.git import refs, repository
from wavelease.git.git import Git, is_url, require_version
from wavelease.harness import HarnessSettings
from wavelease.plan.briefs import brief
from wavelease.plan.document import MAX_BYTES
from wavelease.plan.loader import Plan, load_as, read
from wavelease.plan.placeholders import Filler
from wavelease.settings import Settings


def content_of(file: Path) -> bytes:
    return sys.stdin.buffer.read(MAX_BYTES + 1) if str(file) == "-" else read(file)


def given_inputs(options: Sequence[str] | None) -> dict[str, str]:
    pairs = [one.partition("=") for one in options or ()]
    if bad := [name for name, is_set, _ in pairs if not (name and is_set)]:
        raise invalid(f"--input {bad[0]!r} is not like NAME=VALUE.")
    return {name: value for name, _, value in pairs}


def prepare(
    file: Path,
    repo: str | None,
    uncommitted: bool = False,
    inputs: Sequence[str] | None = None,
    content: bytes | None = None,
) -> tuple[Plan, list[str]]:
    """The plan, and what its author should know before anything is spent."""
    plan = load_as(content_of(file) if content is None else content, file, repo)
    plan = plan.with_inputs(**given_inputs(inputs)) if inputs else plan
    filled = Filler(plan).options(plan)
    warnings = looked_over(filled, file.resolve().parent, uncommitted)
    if uncommitted:
        plan.base = filled.base
    return plan, warnings


def looked_over(plan: Plan, written_in: Path, uncommitted: bool) -> list[str]:
    warnings = list(plan._warnings) + _late_metering(with_roster(plan))
    local = plan.repo is not None and not is_url(plan.repo)
    if uncommitted and (not local or plan.base):
        message = "--include-uncommitted needs a local `repo`, and replaces `base`."
        raise invalid(message)
    if plan.repo is None and plan.dispatch == "fleet":
        if top := Git(written_in).maybe("rev-parse", "--show-toplevel"):
            warnings.append(
                f"the plan is inside the repository {top} but has no `repo`, so its tasks get "
                "empty scratch folders and nothing lands; add `repo: .`"
            )
    elif plan.repo and local and plan.dispatch == "fleet":
        require_version()
        branch = with_roster(plan).landing_branch(plan.run_id or "new")
        found = repository.inspect(plan, branch)
        if uncommitted:
            _require_a_fresh_branch(plan)
            plan.base = repository.snapshot(Path(plan.repo), Settings.load().git_identity)
            found = repository.inspect(plan, branch)
        warnings += found.warnings
    return warnings


def with_roster(plan: Plan) -> Plan:
    """As the coordinator will see it, as far as can be told here."""
    return plan._with_roster(plan._roster) if plan._roster else plan


def _late_metering(plan: Plan) -> list[str]:
    settings = Settings.load()
    named = {
        brief(plan, task).harness
        for task in plan.tasks
        if not task.run and plan.dispatch == "fleet"
    }
    if None in named:
        named |= {settings.harness} if settings.harness else settings.harnesses.keys()
    kinds = {name: settings.harnesses.get(name, HarnessSettings()) for name in named if name}
    return [
        f"calls of the harness {name} that do not pass the gateway are known only when a prompt "
        "ends, so each of its running tasks can overshoot a budget by a whole pass"
        for name, own in sorted(kinds.items())
        if own and (own.kind or name) not in ("claude", "codex")
    ]


def send(session: Session, plan: Plan, warnings: list[str], idempotency_key: str | None) -> str:
    run = session.submit(plan, idempotency_key=idempotency_key)
    for warning in dict.fromkeys(warnings + run.warnings + session.lacks(plan.all_secrets)):
        warn(warning)
    return run.run_id


def _require_a_fresh_branch(plan: Plan) -> None:
    if plan.repo and plan.branch and plan.branch_mode == "continue":
        exists = Git(Path(plan.repo)).maybe("rev-parse", "--verify", refs.branch(plan.branch))
        if exists:
            raise invalid(
                f"The run would continue the branch {plan.branch!r}, without your uncommitted "
                "changes. Name another `branch`, or set `branch_mode: reset`.",
            )
