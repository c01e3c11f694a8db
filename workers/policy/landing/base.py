"""Finds out what it takes to merge a run's base into its branch."""

from coordinator.features.talking.syncing import Seen
from wavelease.api.wire import Source
from wavelease.git import refs
from workers.git.mirror import Mirror, names


def compare_with_base(mirror: Mirror, source: Source) -> Seen:
    assert source.branch is not None
    named = source.base.removeprefix(refs.branch(""))
    base = (mirror.default_branch() if named == "HEAD" else None) or named
    # A local repository's base may be one of its remote-tracking branches.
    ref, branch = (
        base if base.startswith("refs/") else refs.branch(base),
        refs.branch(source.branch),
    )
    found = mirror.look_up(ref, branch)
    if ref not in found:
        return Seen(base, trouble=f"{source.location} has no branch {base}")
    if branch not in found:
        return Seen(base)
    mirror.fetch(found[ref], found[branch], tip="base")
    if mirror.contains(found[branch], found[ref]):
        return Seen(base)
    return Seen(base, found[ref], names(mirror.merge_in(found[branch], found[ref])[1]))
