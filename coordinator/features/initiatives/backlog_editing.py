"""What members do to the backlog themselves. Anyone who is cleared for it may read it."""

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.initiatives import backlog, holds, members
from coordinator.features.initiatives.transaction import changing_initiative
from coordinator.paging import Window
from wavelease.api.actions import BacklogTask, TaskChange, TaskFields, TaskNumber
from wavelease.api.report import Page


def add(backend: Backend, principal: Principal, name: str, fields: TaskFields) -> BacklogTask:
    principal.require(Capability.SUBMIT)
    with changing_initiative(backend, principal, name) as (change, initiative):
        members.require_member(principal, initiative)
        holds.require_room_for_work(change.session, initiative)
        return backlog.shown(backlog.add(change, initiative, fields, principal.actor))


def amend(
    backend: Backend, principal: Principal, name: str, number: TaskNumber, wanted: TaskChange
) -> BacklogTask:
    principal.require(Capability.SUBMIT)
    with changing_initiative(backend, principal, name) as (change, initiative):
        members.require_member(principal, initiative)
        holds.require_room_for_work(change.session, initiative)
        task = backlog.find(change.session, initiative, number)
        backlog.amend(change, initiative, task, wanted, principal.actor)
        return backlog.shown(task)


def list_tasks(
    backend: Backend, principal: Principal, name: str, everything: bool, window: Window
) -> Page[BacklogTask]:
    """With `everything`, those too that have ended or are in a run."""
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        initiative = members.find(session, principal, name)
        found = (backlog.tasks if everything else backlog.open_tasks)(session, initiative)
        return window.slice(list(map(backlog.shown, found)))


def get(backend: Backend, principal: Principal, name: str, number: TaskNumber) -> BacklogTask:
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.read() as session:
        initiative = members.find(session, principal, name)
        return backlog.shown(backlog.find(session, initiative, number))
