"""Checks at submit that a run can be delivered as its plan asks, and begins its delivery."""

import zlib
from collections.abc import Sequence
from typing import NoReturn

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.engine.core.change import Change
from coordinator.engine.lifecycle import progress
from coordinator.features import products
from coordinator.features.delivery.merge import stacks
from coordinator.features.delivery.state import obstacles, records
from coordinator.features.delivery.state.messages import Obstacle, Standing, Waits
from coordinator.store.tables import Delivery, Run
from coordinator.store.tables.deliveries import HAS_OPEN_PULL
from wavelease.api.delivery import Stage
from wavelease.base.text import cut, storable
from wavelease.errors import PlanError, Problem
from wavelease.git.repository import is_commit_id, local_folder
from wavelease.plan.roster import Role

# Only a worker can ask a remote for its default branch. These are refused without waiting for one.
_USUAL_DEFAULTS = ("main", "master", "trunk")


def prepare(session: Session, run: Run, sharing: Sequence[Run]) -> Delivery | None:
    """`sharing` are the open runs on the same branch."""
    options, source = run.options, run.source
    for other in sharing:
        if options.has_delivery or other.options.has_delivery:
            _refuse(
                f"run {other.run_id} is open on the same branch, and a branch that is delivered "
                "cannot be shared; name another `branch`"
            )
    if not options.has_delivery:
        return None
    assert source is not None
    assert run.repository is not None
    if not source.creates_branch:
        _refuse("a run with no implementer has nothing to deliver or to stack")
    if options.deliver == "pr" and local_folder(source.location):
        _refuse("`deliver: pr` needs the forge's URL as `repo`, or with --repo, and not a path")
    demanded = products.reviewers(session, run, None) if options.deliver != "branch" else ()
    for agent in demanded:
        if options.roles.get(agent) != Role.CHECKER:
            _refuse(
                f"the product wants reviews by {agent!r}; define it under `agents`, as a checker"
            )

    parent = _parent(session, run) if options.stack_on else None
    target = _target(session, parent or run)
    if source.branch in (target, parent and stacks.branch_of(parent)):
        _refuse(f"the run needs a branch of its own, and not {source.branch!r}")
    if target == "HEAD" and source.branch in _USUAL_DEFAULTS:
        _refuse(f"`branch` is where the run works; to deliver to {source.branch}, make it `base`")
    if target == "HEAD":
        run.source = source.model_copy(update={"spares_default_branch": True})
    _require_no_open_pull(session, run)
    return Delivery(
        tenant=run.tenant,
        run_key=run.key,
        parent_key=parent.key if parent else None,
        repository=run.repository,
        target=target,
        stage=Stage.STACKED if parent else Stage.WORKING,
        examined=options.deliver == "branch" or local_folder(source.location) is not None,
    )


def begin(change: Change, delivery: Delivery) -> None:
    change.session.add(delivery)
    change.session.flush()
    if not delivery.examined:
        records.wake(change, delivery.run)
    elif delivery.stage == Stage.STACKED:
        records.wait(change, delivery, stacks.let_start(change, delivery))


def conclude(change: Change, delivery: Delivery, standing: Standing) -> Waits:
    """Only the policy worker has the forge's login, so it has the last word, before any task."""
    run, reason = delivery.run, "; ".join(standing.problems)
    if delivery.examined:
        return Waits()
    question = (
        f"Nothing is spent yet, as the run could not be delivered: {reason}. Try again, or stop?"
    )
    obstacles.follow(
        change,
        delivery,
        Obstacle(f"access {zlib.crc32(reason.encode())}", question) if reason else None,
    )
    if reason:
        return Waits(reason, for_a_person=True)
    delivery.examined = True
    change.record(run, "delivery.examined", cut(storable(standing.rules), 2_000))
    progress.apply_holds(change, run)
    return stacks.let_start(change, delivery) if delivery.stage == Stage.STACKED else Waits()


def _require_no_open_pull(session: Session, run: Run) -> None:
    """Both runs would answer its checks and reviews, and deploy its merge."""
    theirs = select(Delivery).filter_by(tenant=run.tenant, repository=run.repository)
    for other in session.scalars(theirs.where(HAS_OPEN_PULL)):
        if stacks.branch_of(other.run) == stacks.branch_of(run):
            _refuse(
                f"run {other.run.run_id} has an open pull request from the same branch; "
                "name another `branch`, or `wavelease defer` that run to take it over"
            )


def _parent(session: Session, run: Run) -> Run:
    name = run.options.stack_on
    parent = session.scalar(select(Run).filter_by(tenant=run.tenant, run_id=name, discarded=False))
    if parent is None:
        _refuse(f"stack_on: there is no run {name!r}")
    if not (parent.source and parent.source.creates_branch):
        _refuse(f"stack_on: run {name} has no branch")
    assert run.source is not None
    is_local = any(local_folder(one.location) for one in (parent.source, run.source))
    if parent.repository != run.repository or (
        is_local and parent.source.location != run.source.location
    ):
        _refuse(f"stack_on: run {name} is in another repository, {parent.options.repo}")
    theirs = records.of(session, parent)
    below = list(records.below(session, theirs)) if theirs else []
    bottom = below[-1] if below else parent
    if run.options.deliver == "merge" and not bottom.options.has_delivery:
        _refuse(
            f"stack_on: run {bottom.run_id} only leaves a branch, so nothing above it can be merged"
        )
    return parent


def _target(session: Session, run: Run) -> str:
    """The branch that this run, or the stack that it tops, is bound for."""
    if theirs := records.of(session, run):
        return theirs.target
    assert run.source is not None
    base = run.source.base
    if is_commit_id(base) or (base.startswith("refs/") and not base.startswith("refs/heads/")):
        _refuse(f"to be delivered or stacked on, a run's `base` must be a branch, and not {base}")
    return base.removeprefix("refs/heads/")


def _refuse(message: str) -> NoReturn:
    raise PlanError([Problem(message)])
