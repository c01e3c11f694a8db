"""Finds work that an agent has left in git, but not in the files in front of it."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from wavelease.base.text import listed
from workers.agent.checkout.agent_repo import AgentRepo, Entry
from workers.agent.checkout.change import staging
from workers.agent.checkout.worktree import Worktree
from workers.folders import read_if_plain
from workers.git.changes import GITLINK, index_entry
from workers.git.mirror import names
from workers.git.objects import EMPTY_TREE

_LEFT_DETACHED = re.compile(r"checkout: moving from [0-9a-f]{40} to ")
_REBASE_BEGAN = re.compile(r"rebase( -i)? \(start\): checkout ")
_REBASE_ENDED = re.compile(r"rebase.*: returning to (refs/heads/.*)")
_REBASE_ONLY_SWITCHED = "rebase: checkout "
_FETCHED_FROM_A_FOLDER = re.compile(r"(?m)^([0-9a-f]{40})\t[\w-]*\t[^:\n]+$")


@dataclass(frozen=True)
class Stray:
    place: str
    """As the agent is told it: "the branch fix"."""
    before: str
    after: str
    """The work is the difference between these, each a tree or a commit."""


def find(repo: AgentRepo, files: Worktree, known: Collection[str], start: str) -> Iterator[Stray]:
    """`known` are the commits that were there before the agent."""
    fetched = [commit for ref, commit in repo.refs.items() if ref.startswith("refs/remotes/")]
    made = {move.new for move in repo.reflog("logs/HEAD") if move.why.startswith("commit")}
    made.update(_FETCHED_FROM_A_FOLDER.findall(repo.text("FETCH_HEAD")))  # Such as its own clone.
    elsewhere = {*known, *({*fetched, *repo.ids("FETCH_HEAD")} - made), start}
    head = repo.head() or start
    tips = _tips(repo)
    new = _beyond(repo, tips, {*elsewhere, head, *repo.ids("MERGE_HEAD")})
    for commit, place in tips.items():
        if commit in new:
            fork = repo.git.maybe("merge-base", commit, head, *_present(repo, elsewhere))
            yield Stray(place, fork or EMPTY_TREE, commit)
    for number, move in enumerate(reversed(repo.reflog("logs/refs/stash"))):
        if move.new not in known:
            yield _stash(repo, f"stash@{{{number}}}", move.new)
    for name in ("MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash"):
        yield from (_stash(repo, "an autostash", commit) for commit in repo.ids(name))
    for name in repo.worktrees():
        yield from _uncommitted(repo, files, name)


def only_staged(
    repo: AgentRepo, files: Worktree, index: dict[bytes, Entry], given: str, since: int
) -> Iterator[Stray]:
    """Edits that were made in the index alone, as by `git apply --cached`."""
    listing = (one.partition(b"\t") for one in repo.git.fields("ls-tree", "-r", "-z", given))
    blobs = {path: header.split()[2] for header, _, path in listing}
    staged = {
        path: index_entry(entry.mode, entry.object_id, path)
        for path, entry in index.items()
        if path in blobs
        and entry.object_id != blobs[path]
        and entry.mode != GITLINK
        and files.is_plain_file(path)
        and files.path(path).stat().st_ctime_ns < since
    }
    staged |= _never_written(repo, files, index, blobs)
    if staged:
        place = f"the index ({listed(names(list(staged)))})"
        yield Stray(place, given, repo.edited(given, list(staged.values())))


def _never_written(
    repo: AgentRepo, files: Worktree, index: dict[bytes, Entry], given: Collection[bytes]
) -> dict[bytes, bytes]:
    """New files that only the index has. One that was added and then deleted is not work."""
    absent = {
        path: index_entry(entry.mode, entry.object_id, path)
        for path, entry in index.items()
        if path not in given
        and not (entry.overlooked or entry.unmerged or entry.mode == GITLINK)
        and not os.path.lexists(files.path(path))
    }
    if not absent:
        return {}
    head = repo.head() or EMPTY_TREE
    committed = set(repo.git.fields("ls-tree", "-r", "-z", "--name-only", head))
    unseen = (absent.keys() & repo.never_seen_on_disk()) - committed
    return {path: absent[path] for path in sorted(unseen)}


def _left_on_no_branch(repo: AgentRepo) -> Iterator[str]:
    """By a switch, or by a rebase that names the branch to switch to."""
    before_a_rebase, began_at = set[str](), None
    for move in repo.reflog("logs/HEAD"):
        if _LEFT_DETACHED.match(move.why):
            yield move.old
        elif move.why.startswith(_REBASE_ONLY_SWITCHED):
            before_a_rebase.add(move.old)
        elif _REBASE_BEGAN.match(move.why):
            began_at = move.old
        elif began_at and (ended := _REBASE_ENDED.match(move.why)) and ended[1] in repo.refs:
            before_a_rebase.add(began_at)
    if before_a_rebase:
        on_a_branch = {move.new for ref in repo.refs for move in repo.reflog(f"logs/{ref}")}
        yield from before_a_rebase - on_a_branch


def _tips(repo: AgentRepo) -> dict[str, str]:
    """Each commit that something points to, with the best name for it."""
    tips = {one: f"the commit {one[:12]}, made on no branch" for one in _left_on_no_branch(repo)}
    for name in repo.worktrees():
        if commit := repo.head(f"{name}/HEAD"):
            tips[commit] = f"the worktree {name.removeprefix('worktrees/')}"
    for kind, prefix in (("tag", "refs/tags/"), ("branch", "refs/heads/")):
        for ref, commit in repo.refs.items():
            if ref.startswith(prefix):
                tips[commit] = f"the {kind} {ref.removeprefix(prefix)}"
    return tips


def _beyond(repo: AgentRepo, tips: Collection[str], known: set[str]) -> set[str]:
    if not (new := [tip for tip in tips if tip not in known]):
        return set()
    request = "\n".join([*new, *(f"^{commit}" for commit in known), ""]).encode()
    return set(repo.git("rev-list", "--ignore-missing", "--stdin", stdin=request).split())


def _present(repo: AgentRepo, commits: Collection[str]) -> list[str]:
    """The newest of them: an argument list has a limit, and a repository's tags have none."""
    options = ("--no-walk", "--ignore-missing", "--stdin")
    return repo.git("rev-list", *options, stdin="\n".join([*commits, ""]).encode()).split()[:500]


def _stash(repo: AgentRepo, place: str, commit: str) -> Stray:
    base, _, *untracked = repo.git("rev-parse", f"{commit}^@").split()
    added = [one.new_entry for files in untracked for one in repo.changes(EMPTY_TREE, files)]
    return Stray(place, base, repo.edited(commit, added))


def _uncommitted(repo: AgentRepo, files: Worktree, name: str) -> Iterator[Stray]:
    link = repo.dot_git / name / repo.text(f"{name}/gitdir").strip()
    back = read_if_plain(link).decode(errors="replace").strip().removeprefix("gitdir: ")
    head, index = repo.head(f"{name}/HEAD"), repo.index(f"{name}/index")
    # Only a folder that points back is one that the agent could write to.
    if not (head and index and (link.parent / back).resolve() == (repo.dot_git / name).resolve()):
        return
    other = files.with_empty_index(link.parent)
    other.git("read-tree", head)
    staging.adopt(other, repo, index)
    yield Stray(f"the worktree {link.parent}", head, staging.staged_tree(other)[0])
