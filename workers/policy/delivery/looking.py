"""Finds out how a run's branch and its pull request stand."""

from coordinator.features.delivery.state.messages import Checked, Look, Pull, Seen
from wavelease.base.text import storable
from wavelease.git import refs, squashes
from workers.git import signing
from workers.git.mirror import Mirror, names
from workers.policy.delivery import workflows
from workers.policy.forges.forge import Forge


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
            _contains(mirror, now, before) or _has_squashed(mirror, look, now, before)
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


def taken_from_below(mirror: Mirror, look: Look, base: str) -> list[str]:
    """The commits of the run below, if the base has merged it. A forge's squash names none."""
    return look.below if _contains(mirror, base, look.below_merged_as) else []


def _ask(forge: Forge, mirror: Mirror, look: Look, seen: Seen, head: str, pull: Pull) -> None:
    def checked(
        its: Pull, commit: str, branch: str, base: str | None, changed: list[str]
    ) -> Checked:
        found = forge.checks(commit, seen.rules)
        may_not_run = seen.onto != seen.target or seen.conflicts
        if may_not_run or (not forge.reads_all_checks and its.clean_at == commit):
            found.silent = []
        found.silent += forge.unreported(
            commit, workflows.expected(mirror, commit, branch, base, changed)
        )
        return found

    seen.rules = forge.rules(seen.target)
    seen.checked = checked(
        pull, head, look.branch, None if seen.conflicts else seen.onto, seen.changed
    )
    seen.requests, seen.remarks = forge.reviews(pull.number, look.handled)
    if look.batch_pull and look.batch_commit and seen.base_commit:
        mirror.fetch(look.batch_commit)
        changed = names(mirror.changed(seen.base_commit, look.batch_commit))
        seen.batch_pull = its = forge.pull(look.batch_pull)
        branch = refs.batch_branch("any")
        seen.batch_checked = checked(its, look.batch_commit, branch, seen.onto, changed)


def _compare(mirror: Mirror, look: Look, seen: Seen, head: str, base: str) -> None:
    mirror.fetch(base, head, tip="base")
    seen.fork = mirror.git.maybe("merge-base", head, base)
    if seen.fork is None:
        raise Undeliverable(f"{look.branch} and {seen.onto} have no commit in common")
    if head == seen.fork and look.head and not _has_all_of(mirror, base, look.head):
        seen.head = seen.fork = None
        return
    seen.changed = names(mirror.changed(seen.fork, head))
    listing = ("--max-count=500", "--cc", "--raw", "--format=%x00%H %cn <%ce>")
    for entry in mirror.git("log", *listing, f"{seen.fork}..{head}", "--").split("\0")[1:]:
        about, _, files = entry.partition("\n")
        if files.strip():
            seen.committers[about[:40]] = storable(about[41:])
    if seen.behind:
        seen.squashed_as = squashes.of(mirror.git, base, head)
        seen.conflicts = names(
            mirror.merge_in(head, base, taken := taken_from_below(mirror, look, base))[1]
        )
        seen.lacks_run_below = bool(taken) and not _contains(mirror, head, look.below_merged_as)
        latest = look.latest_merge
        seen.lacks_latest_merge = bool(latest and not mirror.contains(head, latest))


def _contains(mirror: Mirror, commit: str | None, ancestor: str | None) -> bool:
    return bool(commit and ancestor and mirror.contains(commit, ancestor))


def _has_squashed(mirror: Mirror, look: Look, base: str | None, work: str | None) -> bool:
    """As it has the branch of the run below, once that is merged by a squash."""
    return base is not None and work in taken_from_below(mirror, look, base)


def _has_all_of(mirror: Mirror, base: str | None, work: str | None) -> bool:
    """Merging it would change nothing, as is so after a squash or a rebase too."""
    merged = base and work and mirror.git.maybe("merge-tree", "--write-tree", base, work)
    return bool(merged) and merged == mirror.git("rev-parse", f"{base}^{{tree}}")
