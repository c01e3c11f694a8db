"""Builds a batch on a branch of its own, and clears it away. Both are safe to repeat."""

from coordinator.features.delivery.state.messages import Abandoned, Build, Built, Leftovers, Publish
from wavelease.git import refs
from workers.git.mirror import Mirror, RemoteError
from workers.policy.delivery import combining, moves
from workers.policy.forges.forge import Forge
from workers.policy.forges.rest import ForgeError
from workers.policy.results import Later


def build(mirror: Mirror, forge: Forge | None, order: Build) -> Built | Abandoned:
    """On a forge it gets a pull request, so that the forge's CI runs on it too."""
    name = refs.batch_branch(order.batch_id)
    branch = refs.branch(name)
    mirror.fetch(order.base, *(part.head for part in order.parts), tip="base")
    try:
        if not (commit := mirror.look_up(branch).get(branch)):
            commit = order.base
            for part in order.parts:
                if (more := combining.onto(mirror, commit, part, order.squashes)) is None:
                    break
                commit = more
            mirror.push({branch: commit}, expected={branch: ""})
        mirror.fetch(commit)
        count = int(mirror.git("rev-list", "--count", "--first-parent", f"{order.base}..{commit}"))
        if forge is None or count < 2:
            return Built(commit, max(count, 1), None)
        lines = (f"- #{part.pull_number}" for part in order.parts[:count])
        body = "Wavelease checks these together, and merges or closes this by itself.\n\n"
        said = Publish(f"chore: merge {count} pull requests", body + "\n".join(lines), order.target)
        with mirror.turn(name):  # Two at once would each open one.
            return Built(commit, count, forge.publish(name, None, said).number)
    except (RemoteError, ForgeError) as error:
        return moves.refused(error)


def clear_away(mirror: Mirror, forge: Forge | None, left: Leftovers, patient: bool) -> None:
    if forge and left.merged_as:
        for number in left.members_pulls:
            if left.squashes or not forge.mark_merged(number, left.merged_as):
                forge.close(number, f"**Merged** in {left.merged_as}, through #{left.pull_number}.")
    elif forge and (own := left.pull_number or forge.open_pull(left.branch)):
        forge.close(own, "These are not merged together.")
    # GitHub is slow to notice a fast-forward, and would just close it if its branch went first.
    merged = left.pull_number if patient and left.merged_as else None
    if forge and merged and forge.pull(merged).state == "open":
        raise Later("waits for the forge to notice the merge")
    if mirror.look_up(branch := refs.branch(left.branch)):
        mirror.push({branch: ""})
