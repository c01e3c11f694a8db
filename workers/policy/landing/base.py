"""Finds out what it takes to merge a run's base into its branch."""

from coordinator.features.talking.syncing import Seen
from wavelease.api.wire import Source
from wavelease.git import refs
from workers.git.mirror import Mirror, names


def ref_of(mirror: Mirror, base: str) -> str:
    """A local repository's base may be one of its remote-tracking branches."""
    name = (mirror.default_branch() if base == "HEAD" else None) or base
    return name if name.startswith("refs/") else refs.branch(name)


def compare_with_base(mirror: Mirror, source: Source) -> Seen:
    assert source.branch is not None
    ref, branch = ref_of(mirror, source.base), refs.branch(source.branch)
    base = ref.removeprefix(refs.branch(""))
    found = mirror.look_up(ref, branch)
    if ref not in found:
        return Seen(base, trouble=f"{source.location} has no branch {base}")
    if branch not in found:
        return Seen(base)
    mirror.fetch(found[ref], found[branch], tip="base")
    if mirror.contains(found[branch], found[ref]):
        return Seen(base)
    return Seen(base, found[ref], names(mirror.merge_in(found[branch], found[ref])[1]))
