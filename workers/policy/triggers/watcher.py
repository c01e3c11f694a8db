"""Does one trigger's job, and sets it again."""

from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.features.triggers import firing, records
from coordinator.features.triggers import job as trigger
from wavelease.api.triggers import TriggerKind
from wavelease.base.text import listed
from wavelease.errors import WaveleaseError
from workers.policy.forges import Forges
from workers.policy.forges.forge import Forge
from workers.policy.forges.rest import ForgeError
from workers.policy.triggers import outside_text
from workers.policy.triggers.issues import Issues


class Watcher:
    def __init__(self, backend: Backend, forges: Forges) -> None:
        self._backend = backend
        self._forges = forges

    def watch(self, job: jobs.Taken) -> str:
        backend, who = self._backend, (jobs.POLICY_WORKER, job.tenant, job.subject)
        due, trouble, for_good = trigger.begin(backend, job), None, False
        try:
            for firing_id in due.unstarted:
                firing.start(backend, *who, firing_id)
            if due.time:
                firing.fire(backend, *who, due.time)
            if due.kind in records.WATCHING:
                self._look(job, due)
        except ForgeError as error:
            trouble, for_good = str(error), error.refused
        except WaveleaseError as error:
            if error.transient:
                raise
            trouble = str(error)
        trigger.end(backend, job, due, trouble, for_good)
        return trouble or "it has been looked at"

    def _look(self, job: jobs.Taken, due: trigger.Due) -> None:
        if (forge := self._forges.find(due.repo)) is None:
            raise ForgeError(
                f"the policy worker has no forge for {due.repo}; set WAVELEASE_FORGES", 404
            )
        if due.kind == TriggerKind.ISSUE_LABEL:
            Issues(self._backend, job, forge, due.watches).look(may_fire=not due.is_paused)
        elif not due.is_paused:
            self._look_at_its_head(job, forge, due.watches)

    def _look_at_its_head(self, job: jobs.Taken, forge: Forge, branch: str) -> None:
        backend, head = self._backend, forge.head_of(branch)
        key = f"commit {head}"
        if not any(trigger.sort_out(backend, job, [key], f"{branch} has moved on")):
            return
        checked = forge.checks(head, forge.rules(branch))
        if checked.running or not checked.failures:
            return
        ours = trigger.run_that_made(backend, job, head)
        failures = outside_text.visible("\n\n".join(one.text for one in checked.failures))
        cause = firing.Cause(
            key,
            f"{listed((one.source for one in checked.failures), 3)} failed on {head[:10]}",
            {"commit": head, "failures": failures},
            can_wait=True,
            unfit=ours and f"that commit is the work of run {ours}, which a trigger started",
        )
        firing.fire(backend, jobs.POLICY_WORKER, job.tenant, job.subject, cause)
