"""The policy worker's jobs that touch a repository."""

import time
from collections.abc import Callable
from dataclasses import replace

import structlog

from coordinator.engine.attempts import landings
from coordinator.engine.attempts.landings import Landing
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.landings import Ending
from coordinator.features import retention
from coordinator.features.policy import remote
from coordinator.features.runs import branch
from coordinator.features.runs.branch import Found, Record
from coordinator.features.talking import syncing
from wavelease.api.report import Outcome
from wavelease.base import tracing
from wavelease.git.git import GitError
from wavelease.git.repository import local_folder
from workers.git.mirror import RemoteError
from workers.git.mirrors import Mirrors
from workers.policy.landing.base import compare_with_base
from workers.policy.landing.branch import Branch
from workers.policy.landing.cancels import cutting_in
from workers.policy.landing.lander import land
from workers.policy.results import JobFailed, Later, Result

log = structlog.get_logger()

_REFS_PER_PUSH = 500
_TRIES_TO_SYNC = 4
_FRESH_FOR = 1.0


class GitJobs:
    def __init__(self, backend: Backend, mirrors: Mirrors) -> None:
        self._backend = backend
        self._mirrors = mirrors

    def land(self, taken: list[jobs.Taken]) -> list[Result]:
        """All of one run."""
        by_attempt = {job.subject: job for job in taken}
        results: dict[str, Result] = dict.fromkeys(by_attempt, "already landed")
        if found := landings.describe(self._backend, taken):
            results |= self._land(by_attempt, found)
        for attempt_id in by_attempt.keys() - {landing.attempt_id for landing in found}:
            jobs.finish(self._backend, by_attempt[attempt_id])
        return list(results.values())

    def _land(self, taken: dict[str, jobs.Taken], found: list[Landing]) -> dict[str, Result]:
        first, began = taken[found[0].attempt_id], time.time_ns()
        is_first_try, described = all(job.tries == 1 for job in taken.values()), time.monotonic()

        def is_given_up(landing: Landing) -> bool:
            is_stale = time.monotonic() - described > _FRESH_FOR
            return is_stale and landings.is_given_up(self._backend, landing)

        with self._mirrors.borrow(first.tenant, found[0].source.location) as mirror:
            with cutting_in(self._backend, found) as cancel:
                endings = land(mirror, found, is_first_try, is_given_up)
            if cancel.has_cut_in:
                # The remote may yet carry out the push that was left. Only its fences stop that.
                given_up = [replace(one, given_up=True) for one in found]
                endings = land(mirror, given_up, False, is_given_up)
        hows = {one.attempt_id: how for one, how in zip(found, endings, strict=True)}
        if ended := [(taken[id_], how) for id_, how in hows.items() if isinstance(how, Ending)]:
            landings.record(self._backend, ended)
        results = dict[str, Result]()
        for one in found:
            about = {"run_id": one.run_id, "task": one.alias, "attempt_id": one.attempt_id}
            with tracing.span("land", one.trace, began, **about):
                results[one.attempt_id] = self._conclude(
                    taken[one.attempt_id], hows[one.attempt_id]
                )
        return results

    def _conclude(self, job: jobs.Taken, how: Ending | Exception) -> Result:
        if isinstance(how, Exception):
            log.warning("cannot land yet", error=str(how))
            tracing.conclude("held up", failed=True)
            for_good = isinstance(how, RemoteError) and how.for_good
            remote.explain_delay(self._backend, job, str(how), for_good)
            return Later(str(how))
        log.info("landing ended", outcome=str(how.outcome), commit=how.commit)
        tracing.conclude(how.outcome, failed=how.outcome == Outcome.FAILED)
        if how.outcome == Outcome.FAILED:
            return JobFailed(how.error)
        return f"landed {how.commit}" if how.commit else how.error or "nothing to land"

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

    def sync(self, job: jobs.Taken) -> str:
        if job.source is None:
            jobs.finish(self._backend, job)
            return "its run has been removed"
        try:
            with self._mirrors.borrow(job.tenant, job.source.location) as mirror:
                seen = compare_with_base(mirror, job.source)
        except GitError as error:
            if job.tries < _TRIES_TO_SYNC:
                raise Later(str(error)) from None
            seen = syncing.Seen(job.source.base, trouble=str(error))
        syncing.record(self._backend, job, seen)
        return seen.trouble or f"looked at {seen.base}"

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
