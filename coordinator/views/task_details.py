"""What a task's page shows beyond its report."""

from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from sqlalchemy import select
from sqlalchemy.orm import undefer

from coordinator.access import clearance
from coordinator.access.loaders import find_task, find_to_mask
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import saved_ref
from coordinator.engine.rules.states import UNDONE
from coordinator.features.fixes.authors import in_its_conversation
from coordinator.features.talking import messages, telling
from coordinator.store.tables import Attempt, Dependency, Task
from wavelease.api.report import Finding
from wavelease.local.home import Home
from wavelease.plan import model as plan


class Said(NamedTuple):
    number: int
    text: str
    by: str
    attempt: int | None
    """That which heard it."""
    at: int
    """Where in that attempt's log."""


@dataclass(frozen=True)
class Details:
    spec: plan.Task | None
    """None for a reader who may see only summaries."""
    pass_notes: list[str]
    log_sizes: dict[int, int]
    """By attempt number, as is the next."""
    in_flower: dict[int, str]
    findings: dict[int, list[Finding]]
    saved: dict[int, str]
    """The commits of the work that did not land."""
    messages: list[Said]
    conversation: list[str]
    """The aliases of the tasks that share it."""
    can_hear: bool
    can_be_retried: bool


def details(backend: Backend, principal: Principal, run_id: str, alias: str) -> Details:
    principal.require(Capability.READ_SUMMARIES)
    content, flower = principal.can(Capability.READ_CONTENT), flower_url(backend)
    with backend.database.read() as session:
        task = find_task(session, find_to_mask(session, principal, run_id), alias)
        content = clearance.sees(session, principal, task.run) and content
        its = select(Attempt).filter_by(task_id=task.id).options(undefer(Attempt.findings))
        attempts, is_cleared = (
            session.scalars(its).all(),
            clearance.sees(session, principal, task.run),
        )
        unmet = select(Task.id).join(Dependency, Dependency.needs_id == Task.id)
        unmet = unmet.where(Dependency.task_id == task.id, ~Dependency.met, ~Task.waived)
        is_stranded = session.scalar(unmet.where(Task.status.in_(UNDONE)).limit(1))
        return Details(
            spec=task.spec if content else None,
            pass_notes=task.pass_notes if content else [],
            log_sizes={one.number: one.log_size for one in attempts},
            findings={one.number: one.findings for one in attempts if content and one.verdict},
            saved={a.number: a.commit for a in attempts if a.commit and a.outcome and saved_ref(a)},
            messages=[
                Said(
                    one.number,
                    messages.text_for(principal, one),
                    one.actor,
                    one.heard_in,
                    one.heard_at or 0,
                )
                for one in (messages.of(session, task) if is_cleared else ())
            ],
            conversation=[one.alias for one in in_its_conversation(session, task)],
            can_hear=is_cleared and telling.can_hear(principal, task),
            can_be_retried=is_cleared
            and task.status in UNDONE
            and not (task.waived or is_stranded),
            in_flower={
                one.number: f"{flower}/task/{quote(one.message_id, safe='')}"
                for one in attempts
                if flower and one.message_id
            },
        )


def flower_url(backend: Backend) -> str:
    """The one that was set, or that of the local stack. Empty if there is none."""
    return backend.settings.flower_url or Home(backend.settings.home).read_state().flower_url
