"""Finds the commit that an attempt starts from, cutting the run's branch if it is the first."""

from functools import lru_cache

from wavelease.api.report import Outcome
from wavelease.api.wire import Assignment, Source, Trouble
from wavelease.git import refs
from wavelease.git.git import parse_refs
from wavelease.git.repository import is_commit_id, ref_spellings
from workers.agent.checkout.dot_git import Surroundings, global_ignores
from workers.agent.ending import Ending
from workers.git.mirror import Mirror, RemoteError

_TRIES = 5
_HEADS = "refs/heads/"
_MOST_RUNS = 256
# By mirror and run. A run's base moves only if its branch is deleted, and then it is read again.
_bases: dict[tuple[Mirror, str], str] = {}


def starting_point(mirror: Mirror, task: Assignment) -> tuple[str, Surroundings]:
    source = task.source
    assert source is not None
    mirror.require_an_answering_remote()
    default = _default_branch(mirror, task.run_key)
    if source.spares_default_branch and default == source.branch:
        message = f"{source.branch} is what the run is to be merged into; name another `branch`"
        raise Ending(Outcome.FAILED, message)
    bases = {source.base.removeprefix(_HEADS), default or ""} - {""}
    found = _look_up(mirror, source, task.run_key, [refs.branch(name) for name in sorted(bases)])
    start = task.commit or _head(mirror, task, found)
    mirror.fetch(start, tip="branch")
    if task.merging and not task.commit:
        mirror.fetch(task.merging)
        tree, _ = mirror.merge_in(start, task.merging)
        start = mirror.commit(tree, task.merging, "A merge whose conflicts are unresolved", start)

    branch, known = source.branch or "wavelease", dict(_tags(mirror, task.run_key))
    for name in bases:
        # A run that lands on its own base is compared with where it began.
        if commit := found.get(refs.base(task.run_key) if name == branch else refs.branch(name)):
            mirror.fetch(commit, tip=f"base {name}")
            known[f"refs/remotes/origin/{name}"] = commit
            if not f"{branch}/".startswith(f"{name}/") and not name.startswith(f"{branch}/"):
                known[refs.branch(name)] = commit
    default = default if f"refs/remotes/origin/{default}" in known else None
    mirror.fetch(base := found[refs.base(task.run_key)])
    return start, Surroundings(branch, known, default, global_ignores(), base)


@lru_cache(maxsize=64)
def _default_branch(mirror: Mirror, run_key: str) -> str | None:
    return mirror.default_branch()


@lru_cache(maxsize=64)
def _tags(mirror: Mirror, run_key: str) -> dict[str, str]:
    """Fetched once per run, for `git describe` and the build tools that take a version from it."""
    mirror.fetch_tags()
    return parse_refs(
        mirror.git("for-each-ref", "--format=%(objectname)%09%(refname)", "refs/tags")
    )


def _look_up(mirror: Mirror, source: Source, run_key: str, others: list[str]) -> dict[str, str]:
    """Read after the claim, so the branch holds all that the lease's earlier holders landed."""
    base, branch = refs.base(run_key), refs.branch(source.branch) if source.branch else None
    wanted = [base, *filter(None, [branch]), *others]
    if (known := _bases.get((mirror, run_key))) and wanted[1:]:
        found = mirror.look_up(*wanted[1:])
        if branch is None or branch in found:
            return found | {base: known}
    found = mirror.look_up(*wanted)
    # A listing that overlaps the push which cuts both can show the base without the branch.
    if base not in found or (source.creates_branch and branch not in found):
        # Slots of one worker take turns. Between workers, the push decides.
        with mirror.turn(f"cutting {run_key}"):
            for tries_left in reversed(range(_TRIES)):
                if base in (found := mirror.look_up(*wanted)):
                    break
                try:
                    _cut(mirror, source, run_key, found.get(branch or "", ""))
                except RemoteError as error:
                    if not tries_left or error.for_good or error.hung:
                        raise
    if len(_bases) > _MOST_RUNS:
        _bases.clear()
    if base in found:
        _bases[mirror, run_key] = found[base]
    return found


def _head(mirror: Mirror, task: Assignment, found: dict[str, str]) -> str:
    source = task.source
    assert source is not None
    head = found.get(refs.branch(source.branch)) if source.branch else None
    if head:
        mirror.fetch(head, tip="branch")
    if task.landed and not (head and mirror.holds(head, task.landed)):
        error = f"the branch {source.branch} no longer holds all that the run has landed"
        raise Ending(Outcome.DEFERRED, error, trouble=Trouble.BRANCH_LACKS_WORK)
    if source.creates_branch and head is None:
        error = f"the branch {source.branch} was deleted; create it again, or cancel the run"
        raise Ending(Outcome.DEFERRED, error)
    return head or found[refs.base(task.run_key)]


def _cut(mirror: Mirror, source: Source, run_key: str, existing: str) -> None:
    replacing = source.creates_branch and source.reset
    commit = existing if existing and not replacing else _base_commit(mirror, source)
    mirror.fetch(*filter(None, (commit, existing)), tip="base")
    updates, expected = {refs.base(run_key): commit}, {refs.base(run_key): ""}
    if source.branch and source.creates_branch and commit != existing:
        updates[refs.branch(source.branch)] = commit
        expected[refs.branch(source.branch)] = existing
        if existing:
            updates[refs.replaced(run_key)] = existing
    # Landings need atomic pushes, so a remote without them is found before anything is spent.
    mirror.push(updates, expected, atomic=source.creates_branch)


def _base_commit(mirror: Mirror, source: Source) -> str:
    if is_commit_id(source.base):
        return source.base
    # An annotated tag is listed twice; with ^{} it gives the commit.
    names = [name + peel for name in ref_spellings(source.base) for peel in ("^{}", "")]
    found = mirror.look_up(*names)
    for name in names:
        if name in found:
            return found[name]
    raise Ending(
        Outcome.FAILED, f"{source.location} has no branch or tag {source.base!r} for `base`"
    )
