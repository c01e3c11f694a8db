"""Shows the merge queues, and approves several of their runs at once."""

from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from coordinator.access import clearance, locating
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.delivery import views
from coordinator.features.delivery.merge import merge_order
from coordinator.features.delivery.state import records
from coordinator.features.runs import answers
from coordinator.features.status import caveats
from coordinator.features.status.summaries import summarise
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Decision, Delivery, Event
from coordinator.store.tables.deliveries import IN_QUEUE
from wavelease.api.decisions import AnswerRequest
from wavelease.api.delivery import Stage
from wavelease.api.directing import Approved, QueueEntry
from wavelease.api.report import Page, RunStatus, RunSummary
from wavelease.api.wire import ApproveRequest
from wavelease.base.text import headline
from wavelease.errors import Code, WaveleaseError

_LATELY = timedelta(days=3)


class Departure(NamedTuple):
    run: RunSummary
    why: str
    at: datetime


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
            else:
                entry.risks = _risks(session, principal, delivery)
            entries.append(entry)
    return window.slice(entries)


def _risks(session: Session, reader: Principal, delivery: Delivery) -> list[str]:
    run, content = delivery.run, reader.can(Capability.READ_CONTENT)
    found = [one.text for one in caveats.of_run(session, run, content)[:10]]
    if (
        others := content
        and delivery.approval
        and delivery.approval.evidence.get("not_by_this_run")
    ):
        found.insert(0, f"it holds commits that are not its own: {others}")
    named = run.initiative.charter.risks[:10] if run.initiative else []
    return [headline(words, 200) for words in (*found, *named)]


def list_departures(backend: Backend, principal: Principal) -> list[Departure]:
    """The runs that have lately left a queue, merged or not, the latest first."""
    principal.require(Capability.READ_SUMMARIES)
    moves = Event.kind.in_(f"delivery.{stage}" for stage in Stage)
    with backend.database.read() as session:
        left = select(Delivery).filter_by(tenant=principal.tenant)
        left = left.where(Delivery.stage.not_in(IN_QUEUE))
        left = left.where(Delivery.queued_at > clock(session) - _LATELY)
        found = []
        for delivery in session.scalars(left.order_by(Delivery.queued_at.desc()).limit(20)):
            its = select(Event).where(Event.run_key == delivery.run_key, moves)
            queued = its.where(Event.kind.in_(f"delivery.{stage}" for stage in IN_QUEUE))
            last_in = queued.with_only_columns(func.max(Event.id)).correlate(None).scalar_subquery()
            if event := session.scalar(its.where(Event.id > last_in).order_by(Event.id).limit(1)):
                run = summarise(backend, session, delivery.run, principal)
                found.append(Departure(run, "" if run.masked else event.message, event.at))
    return sorted(found, key=lambda one: one.at, reverse=True)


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
