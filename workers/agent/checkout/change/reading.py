"""One look at a checkout, from the agent's files and repository to the tree that would land."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from wavelease.base import paths
from wavelease.base.text import listed
from workers.agent.checkout import leaks
from workers.agent.checkout.agent_repo import AgentRepo
from workers.agent.checkout.change import conflicts, staging, strays
from workers.agent.checkout.change.history import is_within, own_work
from workers.agent.checkout.change.local_files import local_changes
from workers.agent.checkout.change.own_message import own_message
from workers.agent.checkout.change.renames import moved_entries
from workers.agent.checkout.change.renormalised import restored_entries
from workers.agent.checkout.change.submodules import Submodules
from workers.agent.checkout.dot_git import Surroundings
from workers.agent.checkout.filters import Filtered, Filters, RunInside, Unlocked
from workers.agent.checkout.setup_changes import Lease, without_setup
from workers.agent.checkout.worktree import Worktree
from workers.git.changes import Change, removal
from workers.git.mirror import names
from workers.git.objects import EMPTY_TREE


@dataclass(frozen=True)
class Baseline:
    """The checkout as the agent got it."""

    start: str
    start_tree: str
    given: str
    """The tree that was checked out: the start commit's, or that with earlier work."""
    tree: str
    """What `setup` made of it."""
    head: str
    around: Surroundings
    commits: frozenset[str]
    """All that its refs pointed to, but for those to earlier work."""
    began: int
    """When, by the file system's clock."""
    lease: Lease
    conflicted: bool
    """The earlier work ended in a conflict."""
    submodules: Submodules
    copied: Sequence[str] = ()
    unreadable: Sequence[str] = ()
    """Git's complaints about the files that `setup` left."""
    unlocked: Unlocked = field(default_factory=Unlocked)
    secrets: leaks.Known | None = None


@dataclass(frozen=True)
class Snapshot:
    tree: str
    changed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why this change must not land."""
    strays: Mapping[str, str] = field(default_factory=dict)
    """Work that is not in `tree`: where it was found, and a commit that has it."""
    conflicted: bool = False
    set_aside: list[str] = field(default_factory=list)
    """Files that the agent wrote, and that are no part of the change."""
    unsaved: list[str] = field(default_factory=list)
    """Files whose edits are on no ref, as they might show a secret there."""
    own_message: str | None = None

    @property
    def problem(self) -> str | None:
        return f"nothing landed: {'; '.join(self.problems)}" if self.problems else None


class Reading:
    def __init__(self, repo: AgentRepo, given: Worktree, base: Baseline, touched: bool) -> None:
        """`given` has the index of `base.given`. Unless `touched`, nobody has changed `.git`."""
        repo.follow_ignores(base.around.ignores, touched)
        self.files = Worktree(repo.git, given.folder, repo.folder / "staged")
        self._repo = repo
        self._base = base
        self._touched = touched
        self._filters = Filters(repo, self.files, Worktree(repo.git, given.folder, given.index))
        self._index = repo.index() if touched else None
        shutil.copy2(given.index, self.files.index)
        self._overlooked = staging.adopt(self.files, repo, self._index) if self._index else []
        if self._index == {}:
            self.files.git("read-tree", "--empty")
        submodules = base.submodules.present(self.files)
        self.staged, self._unreadable = staging.staged_tree(self.files, submodules)

    def after_setup(self) -> Baseline:
        repo, base = self._repo, self._base
        if self._touched:
            unlocked = self._filters.unlocked(repo.changes(base.given, self.staged))
            own = {commit for ref, commit in repo.refs.items() if not is_saved_branch(ref)}
            own |= {move.new for move in repo.reflog("logs/refs/stash")}
            head = repo.head() or base.head
            base = replace(base, unlocked=unlocked, commits=base.commits | own, head=head)
        # Otherwise taking out `setup`'s part would put old line ends into an edited file.
        tree = self._not_renormalised(self._storable(base.given, self.staged, base.unlocked)[0])
        repo.keep([tree], besides=base.start_tree)
        submodules = base.submodules.after_setup(self.files, self._index)
        return replace(base, tree=tree, submodules=submodules, unreadable=self._unreadable)

    def changed_since(self, commit: str) -> list[bytes]:
        unlocked = self._base.unlocked.blobs
        by_others = self._repo.changed(commit, self._base.given) if unlocked else []
        return [
            change.path
            for change in self._repo.changes(commit, self.staged)
            if change.new_id != unlocked.get(change.path) or change.path in by_others
        ]

    def draft(self) -> Snapshot:
        """Safe while the agent runs. Edits inside submodules and to filtered files are left out."""
        return self._snapshot(None, final=False)

    def snapshot(self, run: RunInside | None) -> Snapshot:
        return self._snapshot(run, final=True)

    def _snapshot(self, run: RunInside | None, final: bool) -> Snapshot:
        repo, base = self._repo, self._base
        tree = self.staged
        if final:
            moved = moved_entries(self.files, repo.changes(base.start_tree, tree), base.began)
            tree = repo.edited(tree, moved)
        tree, doubt = self._on_start(tree)
        tree, filtered = self._storable(base.given, tree, base.unlocked, run)
        whole = self._not_renormalised(tree)
        tree = without_setup(repo, base.given, base.tree, whole, self._is_claimed)
        if final:
            tree = self._with_submodules(tree)
        tree, leaked = leaks.without_secrets(repo, base.start_tree, tree, base.secrets)
        found = repo.changes(base.start_tree, tree)
        unfinished = self._unfinished(found)
        saved, unsaved = self._strays(whole)
        problems = [*unfinished, *filtered.problems(), *leaks.problems(leaked)]
        problems += filter(None, [doubt])
        if reasons := [why for why in self._unreadable if why not in base.unreadable]:
            problems.append(f"git could not read every file: {listed(reasons)}")
        touched = names(base.submodules.touched(self.files, self._index, tree, found))
        problems += [f"it edited the submodule {name}" for name in touched]
        if saved:
            problems.append(f"it left work that is not in its files, in {listed(saved)}")
        repo.keep([tree, *saved.values()], besides=base.start_tree)
        changed = names([*(change.path for change in found), *filtered.refused])
        hidden = names([path for path in self._overlooked if self._was_written(path)])
        return Snapshot(
            tree,
            changed,
            problems,
            saved,
            bool(unfinished),
            hidden,
            names(sorted({*unsaved, *filtered.refused, *leaked})),
            own_message(repo, base.head, base.commits) if final and self._touched else None,
        )

    def _on_start(self, tree: str) -> tuple[str, str | None]:
        base = self._base
        if not self._touched or not self._repo.has("HEAD"):
            return tree, None
        start_tree = base.start_tree if base.head == base.start else base.tree
        return own_work(self._repo, tree, base.head, start_tree, base.around.branch)

    def _storable(
        self, before: str, tree: str, unlocked: Unlocked, run: RunInside | None = None
    ) -> tuple[str, Filtered]:
        """`tree` without the changes since `before` that may be on no ref."""
        found = self._repo.changes(before, tree)
        local = set(local_changes(self.files.folder, found, self._base.copied))
        filtered = self._filters.apply(
            [one for one in found if one not in local], tree, unlocked, run
        )
        entries = [*(change.old_entry for change in local), *filtered.entries]
        return self._repo.edited(tree, entries), filtered

    def _not_renormalised(self, tree: str) -> str:
        found = self._repo.changes(self._base.start_tree, tree)
        return self._repo.edited(tree, restored_entries(self.files, self._base.start, found))

    def _with_submodules(self, tree: str) -> str:
        submodules = self._base.submodules
        tree = self._repo.edited(tree, submodules.relinked_entries(self.files, self._index))
        for path, files in submodules.edited(self.files).items():
            tree = self._repo.edited(tree, [removal(path)], graft=(path, files))
        return tree

    def _unfinished(self, found: list[Change]) -> list[str]:
        repo = self._repo
        if self._touched and (problems := conflicts.unfinished(repo, self._index or {})):
            return problems
        merged = self._base.conflicted or (self._touched and conflicts.has_merged(repo))
        if marked := conflicts.marked(repo, found) if merged else []:
            return [f"it left conflict markers in {listed(names(marked))}"]
        return []

    def _strays(self, tree: str) -> tuple[dict[str, str], list[bytes]]:
        """Each as a new commit, without the edits that may be on no ref; and those files."""
        repo, base, saved, unsaved = self._repo, self._base, {}, list[bytes]()
        if not (self._touched or any(map(is_saved_branch, base.around.refs))):
            return {}, []
        for stray in chain(
            strays.find(repo, self.files, base.commits, base.start),
            strays.only_staged(repo, self.files, self._index or {}, base.given, base.began),
        ):
            after, filtered = self._storable(stray.before, stray.after, base.unlocked)
            # A stash may hold only what `setup` wrote.
            known = (is_within(repo, stray.before, after, one) for one in {tree, base.tree})
            if any(known) and not filtered.refused:
                continue
            unsaved += filtered.refused
            # What it is a change to is kept as well, so that it can be cherry-picked.
            before = stray.before
            if before != EMPTY_TREE:
                before = self._storable(base.start_tree, before, base.unlocked)[0]
                after = self._storable(base.start_tree, after, base.unlocked)[0]
            before = leaks.without_secrets(repo, base.start_tree, before, base.secrets)[0]
            after, leaked = leaks.without_secrets(repo, before, after, base.secrets)
            unsaved += leaked
            parent = base.start
            if repo.tree(before) != base.start_tree:
                parent = repo.commit(repo.tree(before), base.start, "What the next commit changes")
            place = base.secrets.redact(stray.place) if base.secrets else stray.place
            saved[place] = repo.commit(repo.tree(after), parent, f"Left in {place}")
        return saved, unsaved

    def _is_claimed(self, change: Change) -> bool:
        entry = (self._index or {}).get(change.path)
        staged = entry is not None and entry.object_id == change.new_id
        path = paths.from_git(change.path)
        return self._base.lease.claims(path, self._was_written(change.path), staged)

    def _was_written(self, path: bytes) -> bool:
        file = self.files.path(path)
        return file.is_file() and file.lstat().st_ctime_ns >= self._base.began


SAVED_BRANCHES = "refs/heads/saved/"


def is_saved_branch(ref: str) -> bool:
    return ref.startswith(SAVED_BRANCHES)
