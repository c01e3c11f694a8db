"""Judges a change that merges cleanly with what others did to the same files meanwhile."""

from dataclasses import dataclass

from workers.git.objects import Objects


@dataclass(frozen=True)
class Overlap:
    files: list[bytes]
    """Those that both sides have changed."""
    to_redo: list[bytes]
    """Those for which the agent must work again."""


def overlap(objects: Objects, work: str, onto: str, merged: str, is_command: bool) -> Overlap:
    """`merged` is the tree that the commit `work` gives on top of `onto`."""
    start = f"{work}^"
    both = sorted(set(objects.changed(start, work)) & set(objects.changed(start, onto)))
    if not both:
        return Overlap([], [])
    meant, made = _sizes(objects, start, work), _sizes(objects, onto, merged)
    # Git takes two equal edits for one, so that a counter that both raised rises once.
    to_redo = {name for name in both if made.get(name) != meant.get(name)}
    if is_command:
        to_redo |= set(both) - objects.merged_by_union(onto, both)
    return Overlap(both, sorted(to_redo))


def _sizes(objects: Objects, before: str, after: str) -> dict[bytes, list[bytes]]:
    """By file, the lines added and deleted."""
    counts = objects.git.fields("diff-tree", "-r", "-z", "--numstat", "--no-renames", before, after)
    return {name: sizes for *sizes, name in (one.split(b"\t", 2) for one in counts)}
