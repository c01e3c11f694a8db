"""The policy worker's jobs that touch a repository."""

from coordinator.backend import Backend
from coordinator.runs import jobs, landings, retention
from wavelease.git import GitError
from wavelease.report import Outcome
from wavelease.repository import local_folder
from workers.git.mirror import Mirrors
from workers.landing.lander import HeldUp, land
from workers.policy.results import JobFailed, Later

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
        try:
            ending = land(self._mirrors.get(job.tenant, landing.source.location), landing)
        except (HeldUp, GitError) as error:
            landings.explain_delay(self._backend, job, str(error))
            raise Later(str(error)) from None
        landings.record(self._backend, job, ending)
        if ending.outcome == Outcome.FAILED:
            raise JobFailed(ending.error)
        return f"landed {ending.commit}" if ending.commit else ending.error or "nothing to land"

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
        mirror = self._mirrors.get(job.tenant, leftovers.location)
        try:
            present = sorted(mirror.look_up("refs/wavelease/*").keys() & set(leftovers.refs))
            for first in range(0, len(present), _REFS_PER_PUSH):
                mirror.push(dict.fromkeys(present[first : first + _REFS_PER_PUSH], ""))
        except GitError as error:
            raise Later(str(error)) from None
        return len(present)
