"""Shows the merge queues, and approves several of their runs at once."""

from collections import Counter

from sqlalchemy import select

from coordinator.access import clearance, locating
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.delivery import views
from coordinator.features.delivery.merge import merge_order
from coordinator.features.delivery.state import records
from coordinator.features.runs import answers
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Decision
from wavelease.api.decisions import AnswerRequest
from wavelease.api.directing import Approved, QueueEntry
from wavelease.api.report import Page, RunStatus
from wavelease.api.wire import ApproveRequest
from wavelease.errors import Code, WaveleaseError


def list_entries(
    backend: Backend, principal: Principal, repo: str | None, window: Window
) -> Page[QueueEntry]:
    principal.require(Capability.READ_SUMMARIES)
    query, lengths, entries = merge_order.in_order(principal.tenant), Counter[object](), []
    query = query.filter_by(repository=locating.identity(backend, repo)) if repo else query
    with backend.database.read() as session:
        for delivery in session.scalars(query):
            lengths[queue := (delivery.repository, delivery.target)] += 1
            entry = QueueEntry(
                position=lengths[queue],
                run_id=delivery.run.run_id,
                goal=delivery.run.options.goal,
                repository=records.place(delivery),
                pull_request=delivery.pull_url,
                paused=delivery.run.status == RunStatus.PAUSED,
                queued_at=delivery.queued_at,
                delivery=views.of_delivery(session, delivery),
            )
            if not clearance.sees(session, principal, delivery.run):
                entry.goal, entry.delivery = "", views.masked(entry.delivery)
            entries.append(entry)
    return window.slice(entries)


def approve(backend: Backend, principal: Principal, request: ApproveRequest) -> Approved:
    """None is approved if any is out of date. The oldest is answered first, to keep its place."""
    principal.require(Capability.ANSWER)
    with backend.database.read() as session:
        queue = session.scalars(merge_order.in_order(principal.tenant))
        ids = [one.approval_id for one in queue if one.approval_id in request.decision_ids]
        for id_ in request.decision_ids:
            decision = session.scalar(select(Decision).filter_by(tenant=principal.tenant, id=id_))
            if decision:
                answers.require_answerable(backend, session, principal, decision, clock(session))
            if id_ not in ids:
                message = f"{id_!r} approves no merge in a queue. `wavelease queue` lists those."
                raise WaveleaseError(Code.NOT_FOUND, message)
    yes = AnswerRequest(option="approve")
    return Approved(decisions=[answers.answer(backend, principal, str(id_), yes) for id_ in ids])
