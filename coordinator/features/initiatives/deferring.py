"""Puts off what an ended run left undone."""

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.lifecycle.transaction import changing_run
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.initiatives import members
from coordinator.features.status import summaries
from wavelease.api.report import RunSummary
from wavelease.api.wire import DeferRequest
from wavelease.base.text import headline


def defer(backend: Backend, principal: Principal, run_id: str, request: DeferRequest) -> RunSummary:
    """Put off what an ended run left undone, so that its initiative can be completed without."""
    principal.require(Capability.RETRY)
    with changing_run(backend, principal, run_id) as (change, run):
        members.require_lead(principal, run.initiative, change.now)
        if run.status in OPEN_RUN:
            raise wrong_state(f"Run {run_id} is {run.status}. Let it end, or cancel it, first.")
        for feature in change.features:
            feature.run_abandoned(change, run, "the run was deferred")
        run.deferred = request.reason
        change.record(run, "run.deferred", f"was deferred: {headline(request.reason, 200)}")
    return summaries.summary(backend, principal, run_id)
