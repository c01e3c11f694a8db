"""Hands what reviewers say on a pull request to the conversation that wrote the work."""

from sqlalchemy import select

from coordinator.engine.core.change import Change
from coordinator.engine.rules.states import UNDONE
from coordinator.features.delivery.merge import repairs
from coordinator.features.delivery.state import records
from coordinator.features.delivery.state.messages import Remark, Waits
from coordinator.features.talking import choosing, telling
from coordinator.store.tables import Delivery, Given, Task
from wavelease.api.talking import MAX_MESSAGE
from wavelease.api.wire import MAX_FINDINGS, MAX_MESSAGES
from wavelease.base import paths
from wavelease.base.text import cut, listed
from wavelease.plan.roster import Role


def pass_on(change: Change, delivery: Delivery, remarks: list[Remark]) -> Waits | None:
    """With no model among its authors, they go to the plan's `fix`, or else to nobody."""
    run = delivery.run
    query = select(Task).filter_by(run_key=run.key, role=Role.IMPLEMENTER, waived=False)
    query = query.filter_by(purpose=None, continues=None).order_by(Task.position.desc())
    if not (authors := [task for task in change.session.scalars(query) if not task.spec.run]):
        is_free = run.options.fix and not records.has_work(change.session, run)
        return _to_the_fixer(change, delivery, remarks) if is_free else None
    for remark in remarks:
        task = choosing.named(change, run, _author_of(remark, authors).alias)
        if task.status not in UNDONE and task.told < MAX_MESSAGES:
            telling.say(change, task, cut(remark.text, MAX_MESSAGE - 100), f"reviewer:{remark.by}")
            delivery.handled = [*delivery.handled, remark.key]
    return None


def _author_of(remark: Remark, authors: list[Task]) -> Task:
    """The latest that leased its path."""
    leased = (task for task in authors if remark.path and paths.covered([remark.path], task.writes))
    return next(leased, authors[0])


def _to_the_fixer(change: Change, delivery: Delivery, remarks: list[Remark]) -> Waits:
    what = f"{listed(dict.fromkeys(one.by for one in remarks), 5)} commented"
    found = Given(findings=repairs.findings(*((one.by, one.text) for one in remarks)))
    trouble = repairs.Trouble(what, "Do what the reviewers of the pull request ask.", found)
    waits = repairs.begin(change, delivery, trouble)
    if waits.reason is None:
        delivery.handled = [*delivery.handled, *(one.key for one in remarks[:MAX_FINDINGS])]
    return waits
