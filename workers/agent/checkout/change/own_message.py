"""What an agent has said of its change, in the commits that it made."""

from collections.abc import Collection
from contextlib import suppress

from wavelease.api.wire import MAX_COMMIT_MESSAGE
from wavelease.base.text import storable
from wavelease.git.git import GitError
from workers.agent.checkout.agent_repo import AgentRepo

_MOST_COMMITS = 50
_MOST_BYTES = MAX_COMMIT_MESSAGE // 2  # Masking a secret can lengthen it.


def own_message(repo: AgentRepo, start: str, known: Collection[str]) -> str | None:
    """Of several commits, the first gives the subject, and the others follow in the body."""
    head, messages = repo.head(), list[str]()
    if head is None or head == start or head in known:
        return None
    with suppress(GitError):
        wanted = "\n".join([head, *(f"^{commit}" for commit in (start, *known)), ""]).encode()
        options = ("--stdin", "--no-merges", "--reverse", f"--max-count={_MOST_COMMITS}")
        # One that it has only amended says what someone else did.
        theirs = repo.git("log", "-1", "--format=%B", start).strip()
        for commit in repo.git("rev-list", *options, stdin=wanted).split():
            said = repo.git.first(_MOST_BYTES, "log", "-1", "--format=%B", commit)
            messages.append(storable(said.decode(errors="replace")).strip())
        messages = [one for one in messages if one != theirs and not one.startswith("Left in ")]
    return "\n\n".join(dict.fromkeys(messages))[:_MOST_BYTES].strip() or None
