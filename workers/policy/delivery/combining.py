"""Makes the commit by which one run's work joins the target: a merge, or a squash."""

from coordinator.features.delivery.state.messages import Part
from wavelease.git import squashes
from wavelease.plan import commits
from workers.git.mirror import Mirror


def onto(mirror: Mirror, base: str, part: Part, as_one: bool) -> str | None:
    """None if they conflict."""
    tree, conflicts = mirror.merge_in(part.head, base)
    if conflicts:
        return None
    if as_one:
        return squash(mirror, tree, base, part)
    lines = (
        f"Merge branch '{part.branch}'",
        commits.closing(part.closes),
        f"Wavelease-Run: {part.run_id}\n",
    )
    return mirror.commit_to_land(
        tree, [base, part.head], "\n\n".join(filter(None, lines)), _author(mirror, part)
    )


def squash(mirror: Mirror, tree: str, base: str, part: Part) -> str:
    return mirror.commit_to_land(
        tree, [base], squash_message(mirror, base, part), _author(mirror, part)
    )


def squash_message(mirror: Mirror, base: str, part: Part) -> str:
    said = squashes.messages(
        mirror.git, base, part.head, *filter(None, (part.run_id, part.stack_on))
    )
    return commits.squashed(
        [*said, commits.closing(part.closes)], part.run_id, part.goal, [part.head, part.work]
    )


def _author(mirror: Mirror, part: Part) -> str:
    return mirror.git("log", "-1", "--format=%an <%ae>", part.work)
