"""Carries out the steps that move a branch. Each is safe to repeat, even while it is under way."""

from coordinator.features.delivery.state.messages import Abandoned, Done, Look, Merge, Update
from wavelease.api.delivery import Method
from wavelease.git import refs, squashes
from workers.git.mirror import Mirror, RemoteError
from workers.policy.delivery import combining
from workers.policy.delivery.looking import taken_from_below
from workers.policy.forges.forge import Forge
from workers.policy.forges.rest import ForgeError


def update(mirror: Mirror, look: Look, order: Update) -> Done | Abandoned:
    """As in a landing, the push puts up a fence that says how it ended."""
    branch, fence = refs.branch(look.branch), refs.landed(order.step_id)

    def ending() -> Done | Abandoned | None:
        found = mirror.look_up(branch, fence)
        if fence in found:
            return Done(found[fence])
        return None if found.get(branch) == order.before else Abandoned("the branch has moved")

    if ended := ending():
        return ended
    mirror.fetch(order.commit, order.before)
    refusal = Abandoned("they conflict")
    # A remote may forbid replacing the last merge.
    for ours in filter(None, (order.instead_of, order.before)):
        if (commit := _merged(mirror, look, order, ours)) is None:
            continue
        try:
            mirror.push(
                {refs.recovery(order.step_id): order.before, branch: commit, fence: commit},
                expected={branch: order.before, fence: ""},
            )
        except RemoteError as error:
            if ended := ending():
                return ended
            refusal = refused(error)
        else:
            return Done(commit)
    return refusal


def merge(mirror: Mirror, forge: Forge | None, order: Merge) -> Done | Abandoned:
    """The target gets the very tree that was checked, and only if it has not moved."""
    target, heads = refs.branch(order.target), {refs.branch(p.branch): p.head for p in order.parts}

    def ending() -> Done | Abandoned | None:
        found = mirror.look_up(target, *heads)
        if now := found.pop(target, None):
            mirror.fetch(now, order.commit, tip="base")
        if now and now != order.before and (commit := _merged_as(mirror, order, now)):
            mirror.fetch(commit)
            return Done(commit, is_exact=mirror.tree(commit) == mirror.tree(order.commit))
        if now != order.before:
            return Abandoned(f"{order.target} has moved")
        return None if found == heads else Abandoned("the branch has moved")

    if ended := ending():
        return ended
    if order.is_called_off:
        return Abandoned("a run has left it")
    if tree := mirror.working_tree(order.target):
        return Abandoned(f"{order.target} is checked out in {tree}")
    part, squash = order.parts[0], order.method == Method.SQUASH
    try:
        if forge and order.pull_number:
            message = combining.squash_message(mirror, order.before, part) if squash else ""
            forge.merge(order.pull_number, order.target, order.commit, order.method, message)
        else:
            commit = order.commit
            if squash:
                commit = combining.squash(mirror, mirror.tree(commit), order.before, part)
            mirror.push({target: commit}, expected={target: order.before})
    except (RemoteError, ForgeError) as error:
        return ending() or refused(error)
    return ending() or Abandoned(f"the forge has not moved {order.target}", refused=True)


def _merged(mirror: Mirror, look: Look, order: Update, ours: str) -> str | None:
    """None if they conflict."""
    if mirror.contains(order.commit, ours):
        return order.commit
    tree, conflicts = mirror.merge_in(
        ours, order.commit, taken_from_below(mirror, look, order.commit)
    )
    # The target is the first parent, so that its own history stays the main line.
    return None if conflicts else mirror.commit_to_land(tree, [order.commit, ours], order.message)


def _merged_as(mirror: Mirror, order: Merge, now: str) -> str | None:
    if order.method == Method.SQUASH:
        return squashes.of(mirror.git, now, order.commit)
    if not mirror.contains(now, order.commit):
        return None
    if order.method == Method.FAST_FORWARD:
        return order.commit
    since = ("--ancestry-path", "--reverse", "--topo-order", f"{order.commit}..{now}")
    return next(iter(mirror.git("rev-list", *since).split()), order.commit)


def refused(error: RemoteError | ForgeError) -> Abandoned:
    """After any other trouble it may have happened or not, so the step stays claimed."""
    if not error.refused:
        raise error
    return Abandoned(str(error), refused=True)
