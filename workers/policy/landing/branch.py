"""Compares a run's branch with its record, and lands again what the branch has lost."""

from dataclasses import replace

from coordinator.features.runs.branch import Found, Record
from wavelease.base.text import listed
from wavelease.git import refs
from workers.git.mirror import Mirror, RemoteError, names
from workers.policy.landing.patches import patch_of

_COMMITS_PER_FETCH = 500
_TRAILER = "%(trailers:key=Wavelease-{},valueonly,separator=%x01)"


class _CannotLand(Exception):
    pass


class Branch:
    def __init__(self, mirror: Mirror, record: Record) -> None:
        assert record.source is not None
        assert record.source.branch is not None
        self._mirror = mirror
        self._record = record
        self._name = record.source.branch
        self._fence = refs.landed(record.land_again or "none")
        branch, base = refs.branch(self._name), refs.base(record.run_key)
        self._refs = mirror.look_up(branch, base, self._fence)
        self._head, self._base = self._refs.get(branch), self._refs.get(base)
        mirror.fetch(*filter(None, (self._head, self._base)), tip="branch")

    def compare(self) -> Found:
        head, record = self._head, self._record
        if head and self._mirror.holds(head, record.tips):
            return Found(head)
        try:
            lost = set(self._lost())
        except _CannotLand:
            lost = {
                c for c in record.landed.values() if not (head and self._mirror.contains(head, c))
            }
        lacking = [alias for alias, commit in record.landed.items() if commit in lost]
        return Found(head, holds_all=not record.tips, lacking=lacking)

    def accept(self) -> Found:
        if self._head:
            return Found(self._head, landed=self._tasks_in(self._head))
        if self._base:  # Without this, the next task to start cuts the branch afresh.
            self._mirror.push({refs.base(self._record.run_key): ""})
        return Found()

    def search(self) -> Found:
        """Finds all that the run has landed, also if it has since been merged or reset away."""
        mirror, source = self._mirror, self._record.source
        assert source is not None
        base_branch = refs.branch(source.base.removeprefix("refs/heads/"))
        places = mirror.look_up(refs.landed(f"{self._record.attempt_prefix}*"), base_branch)
        heads = [*filter(None, [self._head]), *set(places.values())]
        for first in range(0, len(heads), _COMMITS_PER_FETCH):
            mirror.fetch(*heads[first : first + _COMMITS_PER_FETCH])
        landed = self._tasks_in(*heads) | (self._tasks_in(self._head) if self._head else {})
        unknown = [alias for alias in landed if alias not in self._record.landed]
        patches = {alias: patch_of(mirror, landed[alias]) for alias in unknown}
        commits = [landed[alias] for alias in unknown]
        tips = mirror.git("merge-base", "--independent", *commits).split() if commits else []
        return Found(self._head, landed=landed, patches=patches, tips=tips)

    def land_again(self) -> Found:
        """The decision's fence goes up in the same push, so that this happens once."""
        try:
            head = self._refs.get(self._fence) or self._push(self._replayed())
        except _CannotLand as trouble:
            return replace(self.compare(), trouble=str(trouble))
        self._mirror.fetch(head)
        return Found(head, landed=self._tasks_in(head))

    def _lost(self) -> list[str]:
        """The commits that the branch had and has no more, the oldest first."""
        try:
            self._mirror.fetch(*self._record.tips)
        except RemoteError as error:
            if not error.missing:
                raise
            raise _CannotLand("the repository no longer has those commits") from None
        kept = (f"^{commit}" for commit in (self._head, self._base) if commit)
        order = ("--reverse", "--topo-order")
        return self._mirror.git("rev-list", *order, *self._record.tips, *kept).split()

    def _replayed(self) -> str:
        """Only the run's own commits come back: others may have been taken out on purpose."""
        mirror, ours = self._mirror, set(self._record.landed.values())
        if (head := self._head) is None:
            self._lost()
            head = self._record.tips[0]
        for commit in filter(ours.__contains__, self._lost()):
            if mirror.contains(head, commit):
                continue
            parents = mirror.git("rev-parse", f"{commit}^@").split()
            if head in parents:
                head = commit
            elif len(parents) == 1:  # A merge's conflicts are met again by its delivery.
                head = self._applied(commit, parents[0], head)
        return head

    def _applied(self, commit: str, parent: str, head: str) -> str:
        mirror = self._mirror
        tree, conflicts = mirror.apply(commit, parent, head)
        if conflicts:
            raise _CannotLand(f"it conflicts with the branch in {listed(names(conflicts))}")
        if tree == mirror.tree(head):
            return head
        author, _, message = mirror.git("log", "-1", "--format=%an <%ae>%n%B", commit).partition(
            "\n"
        )
        return mirror.commit_to_land(tree, [head], message, author)

    def _push(self, head: str) -> str:
        mirror, branch = self._mirror, refs.branch(self._name)
        if (tree := mirror.working_tree(self._name)) and head != self._head:
            raise _CannotLand(f"the branch is checked out in {tree}; switch away from it")
        try:
            mirror.push(
                {branch: head, self._fence: head}, {branch: self._head or "", self._fence: ""}
            )
        except RemoteError as error:
            if not error.declined:
                raise
            raise _CannotLand(str(error)) from None
        return head

    def _tasks_in(self, *heads: str) -> dict[str, str]:
        trailers = (_TRAILER.format(name) for name in ("Run", "Task", "Attempt"))
        options = (
            "--reverse",
            "--topo-order",
            "--stdin",
            f"--format={'%x00'.join(['%H', *trailers])}",
        )
        wanted = "\n".join([*heads, *([f"^{self._base}"] if self._base else []), ""])
        log = self._mirror.git("log", *options, stdin=wanted.encode()) if heads else ""
        landed, record = {}, self._record
        for commit, run_id, alias, attempt in (one.split("\0") for one in log.split("\n") if one):
            # Another tenant may have a run of this name.
            if run_id == record.run_id and attempt.startswith(record.attempt_prefix):
                landed[alias] = commit
        return landed
