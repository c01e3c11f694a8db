"""One of a worker's places to run an attempt: a folder and a guard, both reused."""

import json
from pathlib import Path

from wavelease.api.wire import Assignment
from wavelease.plan.roster import Role
from workers.agent.attempt.start_commit import starting_point
from workers.agent.checkout.checkout import Checkout
from workers.agent.checkout.restoring import Restored, Saved, restore
from workers.agent.checkout.setup_changes import Lease
from workers.agent.process.guard import Guard, Ruleset
from workers.agent.secrecy.secrets import Secrets
from workers.git.mirror import Mirror, digest


class Slot:
    def __init__(self, folder: Path, patience: float) -> None:
        self.folder = folder
        self.attempt_files = folder / "attempt"
        self.report_file = self.attempt_files / "report.jsonl"
        self._patience = patience
        self._guard: Guard | None = None

    def guard(self, ruleset: Ruleset | None) -> Guard:
        if self._guard is None or not self._guard.alive or self._guard.ruleset is not ruleset:
            self.close()
            self._guard = Guard(self._patience, ruleset)
        return self._guard

    def check_out(
        self, mirror: Mirror, task: Assignment, setup_error: str | None, secrets: Secrets
    ) -> tuple[Checkout, Restored]:
        """And what has become of the agent's saved work."""
        start, around = starting_point(mirror, task)
        secrets.spare_those_in(mirror, around.base or start)
        restored = Restored()
        if task.saved_work:
            saved = Saved(task.saved_work, task.verify_only, by_command=bool(task.command))
            restored = restore(
                mirror, saved, start, self.attempt_files / "saved.patch", setup_error
            )
        lease = Lease(task.context.task.writes, task.context.task.dynamic)
        kind = digest(json.dumps([task.setup, sorted(task.secrets), task.copy_files]))
        # A mirror belongs to one tenant, so ignored files never pass between tenants.
        home = self.folder / mirror.folder.name
        leftovers_key = None if task.pristine else kind
        checkout = Checkout(mirror, home, start, around, lease, leftovers_key, secrets)
        checkout.reset(restored, for_check=task.role == Role.CHECKER)
        return checkout, restored

    def close(self) -> None:
        if self._guard:
            self._guard.close()
            self._guard = None
