"""The policy worker's jobs that touch a repository."""

from collections.abc import Callable

import structlog

from coordinator.engine.attempts import landings
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.features import retention
from coordinator.features.runs import branch
from coordinator.features.runs.branch import Found, Record
from wavelease.api.report import Outcome
from wavelease.base import tracing
from wavelease.git.git import GitError
from wavelease.git.repository import local_folder
from workers.git.mirrors import Mirrors
from workers.policy.landing.branch import Branch
from workers.policy.landing.lander import HeldUp, land
from workers.policy.results import JobFailed, Later

log = structlog.get_logger()

_REFS_PER_PUSH = 500


class GitJobs:
    def __init__(self, backend: Backend, mirrors: Mirrors) -> None:
        self._backend = backend
        self._mirrors = mirrors

    def land(self, job: jobs.Taken) -> str:
        landing = landings.describe(self._backend, job)
        if landing is None:
            jobs.finish(self._backend, job)
            return "already landed"
        about = {"run_id": landing.run_id, "task": landing.alias, "attempt_id": landing.attempt_id}
        with tracing.span("land", landing.trace, **about):
            return self._land(job, landing)

    def _land(self, job: jobs.Taken, landing: landings.Landing) -> str:
        try:
            with self._mirrors.borrow(job.tenant, landing.source.location) as mirror:
                ending = land(mirror, landing)
        except (HeldUp, GitError) as error:
            log.warning("cannot land yet", error=str(error))
            tracing.conclude("held up", failed=True)
            landings.explain_delay(self._backend, job, str(error))
            raise Later(str(error)) from None
        landings.record(self._backend, job, ending)
        log.info("landing ended", outcome=str(ending.outcome), commit=ending.commit)
        tracing.conclude(ending.outcome, failed=ending.outcome == Outcome.FAILED)
        if ending.outcome == Outcome.FAILED:
            raise JobFailed(ending.error)
        return f"landed {ending.commit}" if ending.commit else ending.error or "nothing to land"

    def check_branch(self, job: jobs.Taken) -> str:
        return self._on_branch(job, Branch.compare, branch.check)

    def settle_branch(self, job: jobs.Taken) -> str:
        return self._on_branch(
            job, Branch.land_again if job.payload else Branch.accept, branch.settle
        )

    def match_branch(self, job: jobs.Taken) -> str:
        return self._on_branch(job, Branch.search, branch.match)

    def _on_branch(
        self,
        job: jobs.Taken,
        act: Callable[[Branch], Found],
        record_it: Callable[[Backend, jobs.Taken, Record, Found], None],
    ) -> str:
        if (record := branch.describe(self._backend, job)) is None:
            jobs.finish(self._backend, job)
            return "the run has ended"
        found = Found()
        if record.source and record.source.branch:
            try:
                with self._mirrors.borrow(job.tenant, record.source.location) as mirror:
                    found = act(Branch(mirror, record))
            except GitError as error:
                branch.explain_delay(self._backend, job, str(error))
                raise Later(str(error)) from None
        record_it(self._backend, job, record, found)
        return "the branch holds the run's work" if found.holds_all else "the branch lacks work"

    def drop_refs(self, job: jobs.Taken) -> str:
        dropped = self._drop_leftovers(job)
        jobs.finish(self._backend, job)
        return f"dropped {dropped} refs"

    def remove_run(self, job: jobs.Taken) -> str:
        dropped = self._drop_leftovers(job)
        retention.remove_run(self._backend, job)
        return f"removed the run and {dropped} refs"

    def _drop_leftovers(self, job: jobs.Taken) -> int:
        leftovers = retention.leftovers(self._backend, job)
        if leftovers is None:
            return 0
        if (folder := local_folder(leftovers.location)) and not folder.exists():
            return 0
        try:
            with self._mirrors.borrow(job.tenant, leftovers.location) as mirror:
                present = sorted(mirror.look_up("refs/wavelease/*").keys() & set(leftovers.refs))
                for first in range(0, len(present), _REFS_PER_PUSH):
                    mirror.push(dict.fromkeys(present[first : first + _REFS_PER_PUSH], ""))
        except GitError as error:
            raise Later(str(error)) from None
        return len(present)
