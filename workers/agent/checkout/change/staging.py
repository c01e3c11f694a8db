"""Does what `git add -A` would do in the agent's hands, on an index of the worker's own."""

from collections.abc import Sequence

from workers.agent.checkout.agent_repo import AgentRepo, Entry, read_index
from workers.agent.checkout.worktree import Worktree
from workers.git.changes import GITLINK, index_entry, removal


def adopt(files: Worktree, repo: AgentRepo, theirs: dict[bytes, Entry]) -> list[bytes]:
    """Track, untrack and overlook files as the agent's index does. Returns the overlooked ones.

    The index itself is not used, as the file times in it could hide an edit.
    """
    ours = read_index(files.git.fields("ls-files", "-z", "--stage", "-v"))
    plain = {path: entry for path, entry in theirs.items() if entry.mode != GITLINK}
    untracked = [path for path, one in ours.items() if path not in plain and one.mode != GITLINK]
    entries = [
        index_entry(entry.mode, entry.object_id, path)
        for path, entry in plain.items()
        if path not in ours or _content(ours[path]) != _content(entry)
    ]
    files.set_entries([*map(removal, untracked), *entries])
    overlooked = [path for path, entry in plain.items() if entry.overlooked]
    if overlooked and repo.has("info/sparse-checkout"):
        # Git takes notice again of a file that is outside a sparse checkout, and yet there.
        overlooked = [path for path in overlooked if not files.path(path).exists()]
    files.overlook(overlooked)
    return overlooked


def staged_tree(files: Worktree, submodules: Sequence[bytes] = ()) -> tuple[str, list[str]]:
    """And what git could not read."""
    unreadable = files.stage_all(submodules)
    return files.git("write-tree"), unreadable


def _content(entry: Entry) -> tuple[bytes, bytes]:
    return entry.mode, entry.object_id
