"""Judges a change that merges cleanly with what others did to the same files meanwhile."""

from coordinator.runs.landings import Ending, Landing
from wavelease.report import Outcome
from wavelease.text import listed
from workers.git.mirror import Mirror, names


def objection(mirror: Mirror, landing: Landing, start: str, onto: str, tree: str) -> Ending | None:
    """`tree` is the work, which began at `start`, merged into `onto`."""
    both = sorted(set(mirror.changed(start, landing.commit)) & set(mirror.changed(start, onto)))
    if not both:
        return None
    meant, made = _sizes(mirror, start, landing.commit), _sizes(mirror, onto, tree)
    # Git takes two equal edits for one, so that a counter that both raised rises once.
    if absorbed := [name for name in both if made.get(name) != meant.get(name)]:
        return _again(both, f"others have made the same edit to {_listed(absorbed)}, or moved it")
    why = f"others have changed {_listed(both)} meanwhile"
    if landing.is_command and set(both) - mirror.merged_by_union(onto, both):
        return _again(both, f"{why}, so it runs again")
    if landing.has_verify:
        return _again(both, f"{why}, so it is verified again", finished=True)
    return None


def _again(files: list[bytes], why: str, finished: bool = False) -> Ending:
    return Ending(Outcome.DEFERRED, error=why, conflicts=tuple(names(files)), finished=finished)


def _sizes(mirror: Mirror, before: str, after: str) -> dict[bytes, list[bytes]]:
    """By file, the lines added and deleted."""
    counts = mirror.git.fields("diff-tree", "-r", "-z", "--numstat", "--no-renames", before, after)
    return {name: sizes for *sizes, name in (one.split(b"\t", 2) for one in counts)}


def _listed(files: list[bytes]) -> str:
    return listed(names(files))
