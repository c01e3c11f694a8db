"""The Celery worker that serves the `landing` and `policy` queues."""

import threading
from collections.abc import Callable
from functools import partial

import structlog

from broker.app import create_app
from broker.pool import run_worker, worker_name
from broker.queues import LANDING_QUEUE, POLICY_QUEUE, job_task
from coordinator import tenancy
from coordinator.app import create_backend
from coordinator.engine.core import jobs
from coordinator.engine.decisions import effects
from coordinator.engine.decisions.review import review
from coordinator.features.consults import specs
from coordinator.store import backups
from coordinator.store.tables import JobKind
from wavelease.api.wire import PRESENCE_INTERVAL
from wavelease.base import tracing
from wavelease.errors import Code, WaveleaseError
from wavelease.server import show_life
from wavelease.settings import Settings
from workers.folders import own_folder
from workers.git.mirrors import Mirrors
from workers.git.trusted import trusted_git
from workers.policy import notifier
from workers.policy.delivery.deliverer import Deliverer
from workers.policy.landing.jobs import GitJobs
from workers.policy.results import JobFailed, Later

log = structlog.get_logger()

# Most of them wait: for a git remote, or for a webhook.
_THREADS = 16

Handler = Callable[[jobs.Taken], str]


class PolicyWorker:
    def __init__(self, settings: Settings) -> None:
        tracing.configure("policy")
        self._backend = create_backend(settings)
        self._app = create_app(settings.redis)
        self._holding: list[str] = []
        backups.upgrade(self._backend.database, settings)
        folder = own_folder(settings.home / "landers")
        self._mirrors = Mirrors(folder, trusted_git(folder, settings))
        git = GitJobs(self._backend, self._mirrors)
        self._serve(JobKind.LAND, git.land)
        self._serve(JobKind.CHECK_BRANCH, git.check_branch)
        self._serve(JobKind.SETTLE_BRANCH, git.settle_branch)
        self._serve(JobKind.MATCH_BRANCH, git.match_branch)
        self._serve(JobKind.DROP_REFS, git.drop_refs)
        self._serve(JobKind.REMOVE_RUN, git.remove_run)
        self._serve(JobKind.DELIVER, Deliverer(self._backend, self._mirrors).deliver)
        self._serve(JobKind.REVIEW, partial(review, self._backend))
        self._serve(JobKind.APPLY, partial(effects.apply, self._backend))
        self._serve(JobKind.DRAFT_SPEC, partial(specs.submit_draft, self._backend))
        self._serve(JobKind.OVERDUE, partial(effects.mark_overdue, self._backend))
        self._serve(JobKind.DECISION, partial(notifier.show_in_flower, self._backend))
        self._serve(JobKind.NOTIFY, partial(notifier.notify, self._backend))

    def run(self) -> int:
        stopped = threading.Event()
        threading.Thread(target=self._keep_jobs, args=(stopped,), daemon=True).start()
        tidying = (self._backend.settings.retention, stopped)
        threading.Thread(target=self._mirrors.keep_tidy, args=tidying, daemon=True).start()
        log.info("serving", name=worker_name())
        try:
            queues = [LANDING_QUEUE, POLICY_QUEUE]
            return run_worker(self._app, f"policy@{worker_name()}", lambda: queues, _THREADS)
        finally:
            stopped.set()

    def _serve(self, kind: JobKind, handler: Handler) -> None:
        def job(job_id: str) -> str:
            return self._handle(handler, job_id)

        self._app.task(name=job_task(kind), throws=(JobFailed, WaveleaseError))(job)

    def _handle(self, handler: Handler, job_id: str) -> str:
        job = jobs.take(self._backend, job_id)
        if job is None:
            return "nothing to do"
        try:
            self._holding.append(job.id)
            try:
                with tenancy.confined_to(job.tenant):
                    return handler(job)
            finally:
                self._holding.remove(job.id)
        except Later as reason:
            jobs.postpone(self._backend, job)
            return f"will be tried again: {reason}"
        except WaveleaseError as error:
            if error.code == Code.NOT_FOUND:
                jobs.finish(self._backend, job)
                return "its run has been removed"
            jobs.postpone(self._backend, job)
            raise

    def _keep_jobs(self, stopped: threading.Event) -> None:
        while not stopped.wait(min(self._backend.settings.lost_after / 5, PRESENCE_INTERVAL)):
            show_life(self._backend.settings)
            try:
                if held := list(self._holding):
                    jobs.keep(self._backend, held)
            except WaveleaseError as error:
                log.warning("could not hold on to jobs", error=str(error))
