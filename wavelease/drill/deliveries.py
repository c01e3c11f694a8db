"""Runs that go through the merge queue of a third repository, and what its target was given."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from wavelease.api.decisions import Decision
from wavelease.client import Client
from wavelease.git.git import Git
from wavelease.plan.loader import Plan

# Of each round's runs, one fails the gate and one is not approved.
_ROUND = ("first", "bad", "rejected", "second", "third")


class Deliveries:
    def __init__(self, client: Client, remote: str, repository: Path, passed: Path) -> None:
        self.runs: list[str] = []
        self.approved: set[str] = set()
        """The commits that the drill was shown, and said yes to."""
        self._rounds_begun = 0
        self._client = client
        self._remote = remote
        self._git = Git(repository)
        self._passed = passed
        passed.mkdir()

    def tend(self, open_runs: set[str], asked: Sequence[Decision], wants_more: bool) -> None:
        """A round is answered when all of it waits, so that its runs are gated together."""
        if len(self.runs) % len(_ROUND) or (wants_more and open_runs.isdisjoint(self.runs)):
            self._submit(*divmod(len(self.runs), len(_ROUND)))
        elif len(asked) == len(_ROUND):
            self._rounds_begun = len(self.runs) // len(_ROUND)
        for decision in asked if self._rounds_begun * len(_ROUND) == len(self.runs) else ():
            if is_approved := not (decision.run_id or "").endswith("rejected"):
                self.approved.add(str(decision.context["commit"]))
            self._client.answer(decision.decision_id, "approve" if is_approved else "reject")

    def states(self) -> Iterator[tuple[str, bool, set[str]]]:
        """After each push to the target: the commit, whether it passed a gate, and its runs."""
        passed = {file.name for file in self._passed.iterdir()}
        for line in self._git("reflog", "--format=%H %T", "main").splitlines():
            commit, tree = line.split()
            yield commit, tree in passed, self.runs_in(commit)

    def runs_in(self, commit: str) -> set[str]:
        return set(self._git("ls-tree", "--name-only", commit).split()) & set(self.runs)

    def _submit(self, round_: int, number: int) -> None:
        run_id, passed = f"m{round_}-{_ROUND[number]}", shlex.quote(str(self._passed))
        fields = {
            "run_id": run_id,
            "repo": self._remote,
            "deliver": "merge",
            "merge_method": ("merge", "squash")[round_ % 2],
            "gate": f"! ls *-bad && touch {passed}/$(git rev-parse 'HEAD^{{tree}}')",
            "tasks": [{"alias": "a", "run": f"touch {run_id}", "writes": [run_id]}],
        }
        self._client.submit(Plan.model_validate(fields), idempotency_key=run_id)
        self.runs.append(run_id)
