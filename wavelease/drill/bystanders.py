"""Runs on a second repository, which must end while a neighbour's trouble lasts."""

import time
from contextlib import suppress
from pathlib import Path

from wavelease.client import Client
from wavelease.errors import WaveleaseError
from wavelease.git.git import Git
from wavelease.plan.loader import Plan

# Another fault is at work too, and may cost it an attempt or a restart.
_PATIENCE = 90.0


class Bystanders:
    def __init__(self, client: Client, remote: str, repository: Path) -> None:
        self.troubles: dict[str, str] = {}
        """By run id, what it ran beside."""
        self.went_on: set[str] = set()
        self._client = client
        self._remote = remote
        self._git = Git(repository)

    def run_beside(self, trouble: str) -> None:
        run_id = f"beside-{trouble}-{time.monotonic_ns()}"
        self.troubles[run_id], give_up = trouble, time.monotonic() + _PATIENCE
        task = {"alias": "a", "run": "echo here > file", "writes": ["file"]}
        fields = {"run_id": run_id, "repo": self._remote, "branch": run_id, "tasks": [task]}
        while run_id not in self.went_on and time.monotonic() < give_up:
            with suppress(WaveleaseError):
                run = self._client.submit(Plan.model_validate(fields), idempotency_key=run_id)
                if run.status == "completed" and self._git.maybe("show", f"{run_id}:file"):
                    self.went_on.add(run_id)
            time.sleep(0.3)
