"""The client as the CLI uses it."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from wavelease.api.delivery import Step
from wavelease.api.operations import delivery, fleet
from wavelease.api.operations.declaring import Call
from wavelease.api.report import INTERRUPTED, RunSummary
from wavelease.base.text import listed
from wavelease.client import Client
from wavelease.client.pages import every
from wavelease.client.transport import M
from wavelease.errors import Code, WaveleaseError, invalid
from wavelease.git import repository
from wavelease.git.git import Git, is_url
from wavelease.local.home import Need, Part
from wavelease.local.stack import LocalStack
from wavelease.plan.loader import Plan

_PATIENCE = 15.0


class Session(Client):
    @property
    def stack(self) -> LocalStack | None:
        """None when talking to a coordinator that was named."""
        return self._connection.stack

    def is_over(self, run: RunSummary) -> bool:
        return self._connection.is_over(run)

    def find_run(self, given: str | None) -> str:
        """By its id or how that begins; with neither, this repository's latest."""
        if given is None:
            return self._latest_run()
        found = [run.run_id for run in self.runs(prefix=given, limit=6).items] if given else []
        if len(found) > 1 and given not in found and not self._exists(given):
            message = f"Several runs begin with {given!r}: {listed(found, 5)}."
            raise invalid(message)
        return found[0] if len(found) == 1 else given

    def _exists(self, run_id: str) -> bool:
        try:
            self.summary(run_id)
        except WaveleaseError as error:
            if error.code != Code.NOT_FOUND:
                raise
            return False
        return True

    def _latest_run(self) -> str:
        here = Git(Path()).maybe("rev-parse", "--show-toplevel")
        if not (found := self.runs(repo=here and self.locate(here), limit=1).items):
            what = f"There is no run of {here}" if here else "There are no runs"
            raise WaveleaseError(Code.NOT_FOUND, f"{what}. `wavelease runs` lists all.")
        return found[0].run_id

    def lacks(self, secrets: list[str]) -> list[str]:
        """In words, those that the local workers would not have."""
        if self.stack is None:
            return []
        offered = self.stack.home.read_state().secrets if self.stack.others().stays else set()
        missing = sorted(set(secrets) - os.environ.keys() - offered)
        words = f"the local workers lack the secret {listed(missing)}; set it where you run this"
        return [words] if missing else []

    def require(self, secrets: list[str]) -> None:
        """Without one, each task would only use up its attempts."""
        for words in self.lacks(secrets):
            raise invalid(f"Nothing was started, as {words}.")

    def prepare_to_work(self, slots: int | None) -> None:
        if self.stack:
            self.stack.require(Need(parts={Part.COORDINATOR}, slots=slots, worker_soon=True))

    def take_up(self, run_id: str) -> RunSummary:
        """To wait for a run that was interrupted is to let it go on."""
        run = self.summary(run_id)
        if run.pause_reason != INTERRUPTED:
            return run
        self.require(run.secrets)
        return self.resume(run_id)

    def work_on(self, runs: Sequence[RunSummary], slots: int | None) -> None:
        self._connection.work_on(*runs, slots=slots)

    def board_link(self) -> str:
        """It signs one browser in."""
        path = self._connected().send(fleet.sign_in_link()).path
        return self.address + path

    @property
    def address(self) -> str:
        return self._connection.open()[0].strip().rstrip("/")

    def authored(self, plan: Plan) -> Plan:
        return self._connection.authored(plan)

    def claim_merge(self, run_id: str) -> Step:
        return self._connected().send(delivery.claim_merge(run_id))

    def send(self, call: Call[M]) -> M:
        """For a call that the public client does not have."""
        return self._connected().send(call)

    def locate(self, repo: str) -> str:
        """A repository that the user has named, in terms that the coordinator can use."""
        if is_url(repo):
            return repo
        folder = str(Path(repo).expanduser().resolve())
        if not Path(folder).is_dir():
            raise WaveleaseError(Code.INVALID_REPOSITORY, f"There is no folder {folder}.")
        return folder if self.stack else repository.origin_url(folder) or folder

    def look_at_delivery(self, run_id: str) -> RunSummary:
        """Have the policy worker look now, and wait a little for what it finds."""
        run, deadline = self.refresh_delivery(run_id), time.monotonic() + _PATIENCE
        while run.delivery and run.delivery.looking and time.monotonic() < deadline:
            self.start_policy_worker()
            time.sleep(0.1)
            run = self.summary(run_id)
        return run

    def start_policy_worker(self) -> None:
        self._connection.work_on()

    def deliver_notifications(self, run_id: str) -> None:
        """Keep the local stack up until it has tried to tell whom the run names."""
        while self.stack and self.summary(run_id).notifying:
            self.start_policy_worker()
            time.sleep(0.1)

    def awaits_a_worker(self) -> bool:
        """Whether the local stack has started one that is yet to announce itself."""
        started = self.stack.home.read_state().workers if self.stack else []
        announced = {worker.name.rpartition("-")[2] for worker in every(self.workers)}
        return not announced.issuperset(map(str, started))

    @property
    def unattended(self) -> bool:
        """Whether nothing will run tasks once this command has ended."""
        return self.stack is not None and not self.stack.runs_tasks_for_others
