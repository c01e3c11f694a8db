"""Notices that an agent has ended in the middle of a merge, a rebase or the like."""

import re

from wavelease.base.text import listed
from workers.agent.checkout.agent_repo import AgentRepo, Entry
from workers.git.changes import FILE_MODES, Change
from workers.git.mirror import names

_UNDER_WAY = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase or `git am`",
    "sequencer": "a cherry-pick or revert",
}
_MERGING_MOVE = re.compile(r"merge|pull|rebase|cherry-pick|revert|am\b|commit \((merge|cherry)")
_OPENING, _CLOSING = (re.compile(rb"(?m)^%s{7,}(?: |\r?$)" % mark) for mark in (b"<", b">"))


def unfinished(repo: AgentRepo, index: dict[bytes, Entry]) -> list[str]:
    found = [f"{what} is still under way" for name, what in _UNDER_WAY.items() if repo.has(name)]
    if unmerged := [path for path, entry in index.items() if entry.unmerged]:
        found.append(f"it left a conflict unresolved in {listed(names(unmerged))}")
    return found


def has_merged(repo: AgentRepo) -> bool:
    """If git has merged nothing, then markers in a file are the agent's own text."""
    if any(map(repo.has, ("AUTO_MERGE", "MERGE_MSG", "refs/stash"))):
        return True
    if any(_MERGING_MOVE.match(move.why) for move in repo.reflog("logs/HEAD")):
        return True
    git = repo.git.using(GIT_INDEX_FILE=repo.folder / "index")
    return bool(git("ls-files", "--resolve-undo"))


def marked(repo: AgentRepo, changes: list[Change]) -> list[bytes]:
    """The files that have gained conflict markers."""
    files = [change for change in changes if change.new_mode in FILE_MODES]
    counts = _conflicts(repo, [change.new_id for change in files])
    files = [change for change in files if counts[change.new_id]]
    counts |= _conflicts(repo, [one.old_id for one in files if one.old_mode in FILE_MODES])
    return [one.path for one in files if counts[one.new_id] > counts.get(one.old_id, 0)]


def _conflicts(repo: AgentRepo, blobs: list[bytes]) -> dict[bytes, int]:
    return {
        blob: min(len(mark.findall(content)) for mark in (_OPENING, _CLOSING))
        for blob, content in repo.blobs(blobs).items()
    }
