"""Carries out the steps that move a branch. Each is safe to repeat, even while it is under way."""

from coordinator.features.delivery.state.messages import Abandoned, Done, Look, Merge, Update
from wavelease.git import refs
from workers.git.mirror import Mirror, RemoteError
from workers.policy.delivery.forges.forge import Forge
from workers.policy.delivery.forges.rest import ForgeError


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
    commit = order.commit
    if not mirror.contains(order.commit, order.before):
        tree, conflicts = mirror.merge_in(order.before, order.commit)
        if conflicts:
            return Abandoned("they conflict")
        # The target is the first parent, so that its own history stays the main line.
        commit = mirror.commit_to_land(tree, [order.commit, order.before], order.message)
    try:
        mirror.push(
            {refs.recovery(order.step_id): order.before, branch: commit, fence: commit},
            expected={branch: order.before, fence: ""},
        )
    except RemoteError as error:
        return ending() or _refusal(error)
    return Done(commit)


def merge(mirror: Mirror, forge: Forge | None, look: Look, order: Merge) -> Done | Abandoned:
    """Only ever a fast-forward, so the target gets the very commit that was checked."""
    branch, target = refs.branch(look.branch), refs.branch(order.target)

    def ending() -> Done | Abandoned | None:
        found = mirror.look_up(branch, target)
        if now := found.get(target):
            mirror.fetch(now, tip="base")
        if now and mirror.contains(now, order.commit):
            return Done(order.commit)
        if now != order.before:
            return Abandoned(f"{order.target} has moved")
        return None if found.get(branch) == order.commit else Abandoned("the branch has moved")

    if ended := ending():
        return ended
    if tree := mirror.working_tree(order.target):
        return Abandoned(f"{order.target} is checked out in {tree}")
    try:
        if forge and look.pull_number:
            forge.merge(look.pull_number, order.target, order.commit)
        else:
            mirror.fetch(order.commit)
            mirror.push({target: order.commit}, expected={target: order.before})
    except (RemoteError, ForgeError) as error:
        return ending() or _refusal(error)
    return ending() or Abandoned(f"the forge has not moved {order.target}", refused=True)


def _refusal(error: RemoteError | ForgeError) -> Abandoned:
    """After any other trouble it may have happened or not, so the step stays claimed."""
    if not error.refused:
        raise error
    return Abandoned(str(error), refused=True)
