"""Tells an agent's edits from the files that differ only because its HEAD is elsewhere."""

from wavelease import refs
from workers.agent.checkout.agent_repo import AgentRepo
from workers.git.changes import ABSENT


def own_work(
    repo: AgentRepo, tree: str, start: str, start_tree: str, branch: str
) -> tuple[str, str | None]:
    """The tree that has only the agent's edits on top of `start`, and any doubt about that."""
    head = repo.head()
    if head and repo.contains(head, start):
        return tree, None
    fork = repo.git.maybe("merge-base", head, start) if head else None
    if fork is None:
        if any(change.new_mode == ABSENT for change in repo.changes(start_tree, tree)):
            return tree, "its HEAD shares no history with the branch, and files are missing"
        return tree, None
    moves = repo.reflog("logs/HEAD")
    if moves and all(move.why.startswith("commit") for move in moves):
        return tree, None  # It has only amended the commit that it was given.
    own, conflicts = repo.apply_trees(fork, tree, onto=start_tree)
    if not conflicts:
        tip = repo.refs.get(refs.branch(branch))
        if own == tree or (tip and repo.contains(tip, start)):
            return own, None
    doubt = (
        f"its HEAD no longer holds {start[:12]}, where it began, so undoing that work may or may "
        "not be meant (to undo a commit, use `git revert`)"
    )
    return tree if conflicts else own, doubt
