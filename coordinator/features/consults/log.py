"""Reads consults: one whole, the log, and what they have cost this month."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from sqlalchemy import Select, select
from sqlalchemy.orm import Session, contains_eager

from coordinator.access import clearance
from coordinator.access.loaders import find_run, find_task
from coordinator.access.principal import Capability, Principal
from coordinator.access.tokens import holder
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import live_attempt
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.consults import previews
from coordinator.features.initiatives import members
from coordinator.features.status.summaries import spend_of
from coordinator.features.status.waiting import Reasons
from coordinator.paging import Window
from coordinator.store.database import clock
from coordinator.store.tables import Consult, Initiative, Run, StagedAction, Task
from wavelease.api import consults as view
from wavelease.api.actions import PENDING, ActionStatus, Suggestion
from wavelease.api.report import Page, RunStatus, TaskStatus
from wavelease.base.money import MICRO
from wavelease.base.text import headline, storable
from wavelease.errors import Code, WaveleaseError, invalid_request

ALIAS = "consult"
_ORDERS: dict[view.Order, list[Any]] = {
    "recency": [],
    "cost": [Run.spent_usd.desc(), Run.spent_tokens.desc()],
    "asker": [Consult.asker],
}


class _Reply(BaseModel):
    """A worker checks the form too, but one bad result must not break the chat for good."""

    answer: str | None
    citations: list[str] = []
    suggested_actions: list[object] = []


def get(backend: Backend, principal: Principal, consult_id: str) -> view.Consult:
    principal.require(Capability.READ_CONTENT)
    query = _consults().where(Run.tenant == principal.tenant, Run.run_id == consult_id)
    with backend.database.read() as session:
        if (row := session.scalar(query)) is None:
            raise WaveleaseError(Code.NOT_FOUND, f"There is no consult {consult_id!r}.")
        find_run(session, principal, consult_id)
        return whole(session, row)


def entries(
    backend: Backend, principal: Principal, name: str, sort: view.Order, window: Window
) -> Page[view.LoggedConsult]:
    principal.require(Capability.READ_CONTENT)
    with backend.database.read() as session:
        initiative = members.find_to_mask(session, principal.tenant, name)
        members.require_member(principal, initiative)
        query = _of(initiative).order_by(*_ORDERS[sort], Consult.at.desc(), Consult.run_key)
        skipped = window.after_number + 1
        rows = list(enumerate(session.scalars(query.offset(skipped).limit(window.probe)), skipped))
        return window.page(
            rows,
            lambda row: row[0],
            lambda shown: [_entry(r, clearance.sees(session, principal, r.run)) for _, r in shown],
        )


def spend(backend: Backend, principal: Principal, name: str) -> view.ConsultSpend:
    principal.require(Capability.READ_SUMMARIES)
    total, by_person = view.Spent(), defaultdict[str, view.Spent](view.Spent)
    with backend.database.read() as session:
        initiative, now = (
            members.find_to_mask(session, principal.tenant, name),
            clock(session).astimezone(UTC),
        )
        clearance.note(session, principal, initiative.level, f"the spend of {name}", masked=False)
        first = now.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        rows = session.scalars(_of(initiative).where(Consult.at >= first))
        for row in rows if members.is_member(principal, initiative) else ():
            for spent in (total, by_person[row.asker]):
                spent.consults, spent.tokens = (
                    spent.consults + 1,
                    spent.tokens + row.run.spent_tokens,
                )
                for one in row.run.by_model:
                    spent.input_tokens += one.input_tokens + one.cached_input_tokens
                    spent.output_tokens += one.output_tokens
                spent.usd = round(spent.usd + row.run.spent_usd / MICRO, 6)
    own = by_person.get(holder(principal), view.Spent())
    return view.ConsultSpend(month=f"{now:%Y-%m}", initiative=total, own=own, by_person=by_person)


def whole(session: Session, row: Consult) -> view.Consult:
    task = find_task(session, row.run, ALIAS)
    reply = _Reply(answer=_why_none(session, task))
    with suppress(ValueError):  # A result of over a megabyte is cut.
        if task.status == TaskStatus.DONE:
            reply = _Reply.model_validate(json.loads(task.result or ""))
    cited = dict.fromkeys(ref.strip("[] ") for ref in reply.citations)
    return view.Consult(
        **dict(_entry(row, True)),
        initiative_id=row.run.options.initiative or "",
        question=row.question,
        answer=reply.answer and storable(reply.answer),
        # A model may make a reference up.
        citations=[
            view.Source(ref=r, title=str(row.sources[r])) for r in cited if r in row.sources
        ],
        suggested_actions=list(_suggested(session, row, reply.suggested_actions)),
    )


def _suggested(session: Session, row: Consult, given: list[object]) -> Iterator[view.Suggested]:
    query = select(StagedAction).filter_by(initiative_key=row.initiative_key, source=row.run.run_id)
    latest = {one.position: one for one in session.scalars(query.order_by(StagedAction.at))}
    live = (*PENDING, ActionStatus.EXECUTED)
    staged = {index: one.id for index, one in latest.items() if one.status in live}
    failed = {i: one.outcome for i, one in latest.items() if one.status == ActionStatus.FAILED}
    for index, one in enumerate(given):
        try:
            action = Suggestion.model_validate(one)
        except ValidationError as error:
            why = str(invalid_request(error.errors())).removeprefix(": ")
            words = f"This suggestion makes no action: {why}"
            yield view.Suggested(
                index=index, action=None, words=words, action_id=None, failure=None
            )
        else:
            yield view.Suggested(
                index=index,
                action=action,
                words=previews.in_brief(action),
                action_id=staged.get(index),
                failure=failed.get(index),
            )


def _why_none(session: Session, task: Task) -> str | None:
    if task.run.status in OPEN_RUN:
        return Reasons(session, task.run).of(task)
    error = live_attempt(session, task).error if task.attempts else None
    return error or f"Its run is {task.run.status}."


def _entry(row: Consult, shown: bool) -> view.LoggedConsult:
    run = row.run
    spent = spend_of(run, unknown=run.metered is False)
    status: Literal["thinking", "answered", "failed"] = "thinking"
    if run.status not in OPEN_RUN:
        status = "answered" if run.status == RunStatus.COMPLETED else "failed"
    return view.LoggedConsult(
        consult_id=run.run_id,
        asker=row.asker,
        asked_at=row.at,
        status=status,
        tokens=spent.tokens,
        usd=spent.usd,
        level=clearance.level_of(run),
        masked=not shown,
        excerpt=headline(row.question, 200) if shown else None,
    )


def _consults() -> Select[Consult]:
    return select(Consult).join(Run).options(contains_eager(Consult.run))


def _of(initiative: Initiative) -> Select[Consult]:
    return _consults().where(Consult.initiative_key == initiative.key)
