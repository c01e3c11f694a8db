"""Finds a plan's repository for a new run: where it is, what its leases share, and its agents."""

from contextlib import suppress

from coordinator.access import tenants
from coordinator.store.connections import Connections
from coordinator.store.tables import Run
from wavelease.api.wire import Source
from wavelease.errors import Code, WaveleaseError
from wavelease.git import repository
from wavelease.git.git import GitError, is_url
from wavelease.plan import roster_file
from wavelease.plan.loader import Plan, load_roster
from wavelease.plan.model import Roster


def locate(backend: Connections, run: Run, plan: Plan, warnings: list[str]) -> Plan:
    """Fill in the run's repository and source. Returns the plan with its repository's agents."""
    assert plan.repo is not None
    _require_in_sight(backend, plan.repo, to_read=True)
    branch = plan.landing_branch(run.run_id)
    found = repository.inspect(plan, branch)
    plan = plan._with_roster(_roster_at(found))
    if branch != (branch := plan.landing_branch(run.run_id)):  # The roster has changed a role.
        found = repository.inspect(plan, branch)
    warnings += found.warnings
    run.repository = found.identity
    run.source = Source(
        location=found.location,
        base=found.base,
        branch=branch or plan.branch,
        creates_branch=branch is not None,
        reset=plan.branch_mode == "reset",
        working_tree=str(found.working_tree) if found.working_tree else None,
    )
    return plan


def files_at_base(backend: Connections, plan: Plan) -> list[str]:
    assert plan.repo is not None
    _require_in_sight(backend, plan.repo, to_read=True)
    return repository.files_at(plan.repo, plan.base)


def identity(backend: Connections, repo: str) -> str:
    _require_in_sight(backend, repo, to_read=False)
    return repository.identify(repo)


def roster_of(backend: Connections, repo: str, base: str | None = None) -> Roster | None:
    """None if it cannot be read. A run without checkouts needs no access to it."""
    identity(backend, repo)
    try:
        tenants.require_allowed(backend, repo, to_read=True)
    except WaveleaseError:
        return None
    with suppress(GitError):
        return load_roster(roster_file.read(repo, base or "HEAD"))
    return None


def _roster_at(found: repository.Repository) -> Roster:
    try:
        file = roster_file.read_once(found.location, found.commit) if found.commit else None
    except GitError as error:
        message = f"Cannot read {found.location} at {found.base}: {error}"
        raise WaveleaseError(Code.INVALID_REPOSITORY, message) from None
    return load_roster(file)


def _require_in_sight(backend: Connections, repo: str, to_read: bool) -> None:
    tenants.require_allowed(backend, repo, to_read)
    if not is_url(repo) and not backend.settings.local_repos:
        raise WaveleaseError(
            Code.INVALID_REPOSITORY,
            f"{repo} is a local path, which a remote coordinator's workers cannot see. "
            "Push to a remote that they can reach, and give its URL as `repo` or with --repo.",
        )
