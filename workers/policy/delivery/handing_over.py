"""Hands a pull request to GitHub's own merge queue, and finds out what became of it."""

from coordinator.features.delivery.state.messages import (
    Abandoned,
    Done,
    Ejected,
    HandedOver,
    Look,
    Merge,
    Result,
)
from wavelease.base.text import headline
from workers.policy.delivery import moves
from workers.policy.forges.forge import Forge
from workers.policy.forges.github import GitHub
from workers.policy.forges.rest import ForgeError


def merge(forge: Forge | None, look: Look, order: Merge) -> Result:
    if not (isinstance(forge, GitHub) and order.pull_number):
        return Abandoned("the policy worker no longer has its forge", refused=True)
    # In this order, so that one which leaves the queue by merging is not taken for ejected.
    place, pull = forge.graph.place(order.pull_number), forge.pull(order.pull_number)
    if pull.state == "merged" and pull.merge_commit:
        return Done(pull.merge_commit)
    if pull.state != "open":
        return Abandoned(f"its pull request was {pull.state}")
    if look.is_held:
        if place.is_queued:
            forge.graph.dequeue(place)
        return Abandoned("the run was paused or cancelled")
    if place.is_queued or (order.was_handed_over and place.reason == "merged"):
        return HandedOver()
    if order.was_handed_over:
        tried = place.tried if place.reason == "failed_checks" else None
        failures = forge.checks(tried, forge.rules(order.target)).failures if tried else []
        why = f"it has left GitHub's merge queue: {headline(place.reason or 'for no given reason')}"
        return Ejected(why, failures)
    try:
        forge.graph.enqueue(place, order.commit)
    except ForgeError as error:
        return moves.refused(error)
    return HandedOver()
