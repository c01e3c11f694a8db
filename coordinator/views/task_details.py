"""What a task's page shows beyond its report."""

from dataclasses import dataclass
from urllib.parse import quote

from sqlalchemy import select

from coordinator.access import clearance
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.queries import find_task, find_to_mask
from coordinator.store.tables import Attempt
from wavelease.local.home import Home
from wavelease.plan import model as plan


@dataclass(frozen=True)
class Details:
    spec: plan.Task | None
    """None for a reader who may see only summaries."""
    pass_notes: list[str]
    log_sizes: dict[int, int]
    """By attempt number, as is the next."""
    in_flower: dict[int, str]


def details(backend: Backend, principal: Principal, run_id: str, alias: str) -> Details:
    principal.require(Capability.READ_SUMMARIES)
    content, flower = principal.can(Capability.READ_CONTENT), flower_url(backend)
    with backend.database.read() as session:
        task = find_task(session, find_to_mask(session, principal, run_id), alias)
        content = clearance.sees(session, principal, task.run) and content
        attempts = session.scalars(select(Attempt).filter_by(task_id=task.id)).all()
        return Details(
            spec=task.spec if content else None,
            pass_notes=task.pass_notes if content else [],
            log_sizes={one.number: one.log_size for one in attempts},
            in_flower={
                one.number: f"{flower}/task/{quote(one.message_id, safe='')}"
                for one in attempts
                if flower and one.message_id
            },
        )


def flower_url(backend: Backend) -> str:
    """The one that was set, or that of the local stack. Empty if there is none."""
    return backend.settings.flower_url or Home(backend.settings.home).read_state().flower_url
