"""Finds out how a run's branch and its pull request stand."""

from coordinator.features.delivery.state.messages import Checked, Look, Pull, Seen
from wavelease.git import refs, squashes
from workers.git import signing
from workers.git.mirror import Mirror, names
from workers.policy.delivery import workflows
from workers.policy.delivery.forges.forge import Forge


class Undeliverable(Exception):
    """Only a person can put it right."""


def target_of(mirror: Mirror, named: str) -> str:
    if target := mirror.default_branch() if named == "HEAD" else named:
        return target
    raise Undeliverable(f"{mirror.location} has no default branch; name a `base`")


def look_at(mirror: Mirror, forge: Forge | None, look: Look) -> Seen:
    target = target_of(mirror, look.target)
    seen = Seen(
        target,
        look.onto or target,
        has_forge=forge is not None,
        signs=bool(signing.flags(mirror.git)),
    )
    found = mirror.look_up(refs.branch(look.branch), refs.branch(seen.onto))
    seen.head, seen.base_commit = (found.get(refs.branch(b)) for b in (look.branch, seen.onto))
    seen.clone = mirror.working_tree(target)
    if seen.head and seen.base_commit:
        _compare(mirror, look, seen, seen.head, seen.base_commit)
    elif seen.base_commit:
        mirror.fetch(seen.base_commit, tip="base")
    if look.base_commit not in (None, seen.base_commit):
        now, before = seen.base_commit, look.base_commit
        seen.base_was_rewritten = not (
            _contains(mirror, now, before) or _has_squashed(mirror, now, before)
        )
    seen.lacks_work = not all(
        _contains(mirror, seen.head, tip) or _has_all_of(mirror, seen.base_commit, tip)
        for tip in look.landed
    )
    # Read after the branches, so that one that went with its merge is not taken for lost.
    seen.pull = forge.pull(look.pull_number) if forge and look.pull_number else None
    if forge and seen.head and seen.pull and seen.pull.state == "open":
        _ask(forge, mirror, look, seen, seen.head, seen.pull)
    if seen.pull and seen.pull.state == "merged":
        work = (seen.pull.merge_commit, seen.head)
        seen.has_arrived = any(_has_all_of(mirror, seen.base_commit, one) for one in work)
    return seen


def _ask(forge: Forge, mirror: Mirror, look: Look, seen: Seen, head: str, pull: Pull) -> None:
    def checked(commit: str, branch: str, base: str | None, changed: list[str]) -> Checked:
        found = forge.checks(commit, seen.rules)
        if seen.onto != seen.target or seen.conflicts:
            found.silent = []  # The required ones may not run until it goes onto the target.
        found.silent += forge.unreported(
            commit, workflows.expected(mirror, commit, branch, base, changed)
        )
        return found

    seen.rules = forge.rules(seen.target)
    seen.checked = checked(head, look.branch, None if seen.conflicts else seen.onto, seen.changed)
    seen.requests, seen.remarks = forge.reviews(pull.number, look.handled)
    if look.batch_pull and look.batch_commit and seen.base_commit:
        mirror.fetch(look.batch_commit)
        changed = names(mirror.changed(seen.base_commit, look.batch_commit))
        seen.batch_checked = checked(
            look.batch_commit, refs.batch_branch("any"), seen.onto, changed
        )
        seen.batch_pull = forge.pull(look.batch_pull)


def _compare(mirror: Mirror, look: Look, seen: Seen, head: str, base: str) -> None:
    mirror.fetch(base, head, tip="base")
    seen.fork = mirror.git.maybe("merge-base", head, base)
    if seen.fork is None:
        raise Undeliverable(f"{look.branch} and {seen.onto} have no commit in common")
    if head == seen.fork and look.head and not _has_all_of(mirror, base, look.head):
        seen.head = seen.fork = None
        return
    seen.changed = names(mirror.changed(seen.fork, head))
    if seen.behind:
        seen.squashed_as = squashes.of(mirror.git, base, head)
        seen.conflicts = names(mirror.merge_in(head, base)[1])
        latest = look.latest_merge
        seen.lacks_latest_merge = bool(latest and not mirror.contains(head, latest))


def _contains(mirror: Mirror, commit: str | None, ancestor: str | None) -> bool:
    return bool(commit and ancestor and mirror.contains(commit, ancestor))


def _has_squashed(mirror: Mirror, base: str | None, work: str | None) -> bool:
    """As it has the branch of the run below, once that is merged by a squash."""
    if not (base and work) or mirror.git.maybe("cat-file", "-e", work) is None:
        return False
    return mirror.contains(squashes.as_if_merged(mirror.git, base, work), work)


def _has_all_of(mirror: Mirror, base: str | None, work: str | None) -> bool:
    """Merging it would change nothing, as is so after a squash or a rebase too."""
    merged = base and work and mirror.git.maybe("merge-tree", "--write-tree", base, work)
    return bool(merged) and merged == mirror.git("rev-parse", f"{base}^{{tree}}")
