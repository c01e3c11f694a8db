"""The Celery worker that serves the `landing` and `policy` queues."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import structlog
from celery.exceptions import Ignore

from broker.app import create_app
from broker.connection import BrokerError
from broker.pool import run_worker, worker_name
from broker.queues import LANDING_QUEUE, POLICY_QUEUE, job_task
from coordinator import tenancy
from coordinator.app import create_backend
from coordinator.engine.core import jobs
from coordinator.engine.decisions import effects
from coordinator.engine.decisions.review import review
from coordinator.features.assignments import starting
from coordinator.features.consults import specs
from coordinator.features.delivery.merge import deployments
from coordinator.store import backups
from coordinator.store.tables import JobKind
from wavelease.api.wire import PRESENCE_INTERVAL
from wavelease.base import tracing
from wavelease.errors import Code, WaveleaseError
from wavelease.server import show_life
from wavelease.settings import Settings
from workers.folders import own_folder
from workers.git.mirrors import Mirrors
from workers.git.signing import signing_with
from workers.git.trusted import trusted_git
from workers.policy import notifier
from workers.policy.delivery.deliverer import Deliverer
from workers.policy.diffs import read_diff
from workers.policy.forges import Forges
from workers.policy.landing.jobs import GitJobs
from workers.policy.lanes import Lanes, Turn
from workers.policy.results import JobFailed, Later, Result
from workers.policy.triggers.watcher import Watcher

if TYPE_CHECKING:
    from celery import Task

log = structlog.get_logger()

# Celery's own threads do what needs only the database, and hand the rest to the lanes.
_THREADS = 8
_TIME_TO_END = 10.0

Handler = Callable[[jobs.Taken], str]


class PolicyWorker:
    def __init__(self, settings: Settings) -> None:
        tracing.configure("policy")
        # It submits only plans whose repository a coordinator has admitted.
        self._backend = backend = create_backend(settings.model_copy(update={"local_repos": True}))
        self._app = create_app(settings.redis)
        self._holding: list[str] = []
        backups.upgrade(backend.database, settings)
        folder = own_folder(settings.home / "landers")
        self._mirrors = Mirrors(
            folder, signing_with(trusted_git(folder, settings), settings.signing_key)
        )
        self._git = git = GitJobs(backend, self._mirrors)
        deliverer = Deliverer(backend, self._mirrors, forges := Forges(settings.forges))
        self._remotes = Lanes(self._do_in_turn, threads=48, each_host=4)
        self._receivers = Lanes(self._do_in_turn, threads=16, each_host=2)
        self._at_once: dict[JobKind, Handler] = {
            JobKind.REVIEW: partial(review, backend),
            JobKind.APPLY: partial(effects.apply, backend),
            JobKind.OVERDUE: partial(effects.mark_overdue, backend),
            JobKind.DECISION: partial(notifier.show_in_flower, backend),
        }
        self._in_turn: dict[JobKind, Handler] = {
            JobKind.CHECK_BRANCH: git.check_branch,
            JobKind.SETTLE_BRANCH: git.settle_branch,
            JobKind.MATCH_BRANCH: git.match_branch,
            JobKind.SYNC: git.sync,
            JobKind.DROP_REFS: git.drop_refs,
            JobKind.REMOVE_RUN: git.remove_run,
            JobKind.DELIVER: deliverer.deliver,
            JobKind.CLEAR_BATCH: deliverer.clear_batch,
            JobKind.TRIGGER: Watcher(backend, forges).watch,
            JobKind.READ_DIFF: partial(read_diff, backend, self._mirrors),
            JobKind.ASSIGN: partial(starting.start, backend),
            JobKind.BACK_UP: partial(deployments.back_up, backend),
            JobKind.DRAFT_SPEC: partial(specs.submit_draft, backend),
            JobKind.NOTIFY: partial(notifier.notify, backend),
        }

    def run(self) -> int:
        def job(task: "Task[Any, str]", job_id: str) -> str:
            return self._take(task.request.id or "", job_id)

        for kind in JobKind:
            self._app.task(name=job_task(kind), bind=True, throws=(JobFailed, WaveleaseError))(job)
        stopped = threading.Event()
        threading.Thread(target=self._keep_jobs, args=(stopped,), daemon=True).start()
        tidying = (self._backend.settings.retention, stopped)
        threading.Thread(target=self._mirrors.keep_tidy, args=tidying, daemon=True).start()
        log.info("serving", name=worker_name())
        try:
            queues = [LANDING_QUEUE, POLICY_QUEUE]
            return run_worker(self._app, f"policy@{worker_name()}", lambda: queues, _THREADS)
        finally:
            left = self._remotes.close(_TIME_TO_END) + self._receivers.close(_TIME_TO_END)
            stopped.set()
            with suppress(WaveleaseError):
                jobs.give_back(self._backend, [turn.job.id for turn in left])

    def _take(self, message_id: str, job_id: str) -> str:
        job = jobs.take(self._backend, job_id)
        if job is None or job.id in (turn.job.id for turn in self._in_lanes()):
            return "nothing to do"
        if handler := self._at_once.get(job.kind):
            self._holding.append(job.id)
            try:
                (result,) = self._do([job], lambda _: [handler(job)])
            finally:
                self._holding.remove(job.id)
            if isinstance(result, Exception):
                raise result
            return result
        if job.kind == JobKind.NOTIFY:
            self._receivers.add(Turn(job, message_id, f"the target {job.subject}", job.id))
        elif job.kind == JobKind.TRIGGER:
            self._remotes.add(Turn(job, message_id, f"what {job.subject} watches", job.subject))
        else:
            remote, branch = (job.source.location, job.source.branch) if job.source else ("", None)
            line = branch if job.kind == JobKind.LAND else job.id
            self._remotes.add(Turn(job, message_id, remote or "its repository", line))
        raise Ignore  # Flower is told when its turn has ended.

    def _do_in_turn(self, turns: list[Turn]) -> None:
        taken, queues = [turn.job for turn in turns], self._backend.queues
        handler = self._in_turn.get(taken[0].kind)
        results = self._do(taken, (lambda _: [handler(taken[0])]) if handler else self._git.land)
        with suppress(BrokerError):
            for turn, result in zip(turns, results, strict=True):
                if isinstance(result, Exception):
                    queues.show_failure(turn.message_id, repr(result))
                else:
                    queues.show_success(turn.message_id, result, time.monotonic() - turn.began)

    def _do(
        self, taken: list[jobs.Taken], work: Callable[[list[jobs.Taken]], Sequence[Result]]
    ) -> list[Result]:
        try:
            with tenancy.confined_to(taken[0].tenant):
                results = work(taken)
        except Exception as error:
            if not isinstance(error, Later | JobFailed | WaveleaseError):
                log.exception("a job broke", kind=str(taken[0].kind))
            results = [error] * len(taken)
        return list(map(self._settle, taken, results))

    def _settle(self, job: jobs.Taken, result: Result) -> Result:
        """A job that cannot even be put off comes back by itself, when it is due again."""
        with suppress(WaveleaseError):
            if isinstance(result, WaveleaseError) and result.code == Code.NOT_FOUND:
                jobs.finish(self._backend, job)
                return "what it was for has been removed"
            if not isinstance(result, str | JobFailed):
                jobs.postpone(self._backend, job, str(result))
        return f"will be tried again: {result}" if isinstance(result, Later) else result

    def _in_lanes(self) -> list[Turn]:
        return self._remotes.held() + self._receivers.held()

    def _keep_jobs(self, stopped: threading.Event) -> None:
        lost_after = self._backend.settings.lost_after
        while not stopped.wait(min(lost_after / 5, PRESENCE_INTERVAL)):
            show_life(self._backend.settings)
            troubles = defaultdict[str, list[str]](list)
            for turn in self._remotes.slow(lost_after / 3) + self._receivers.slow(lost_after / 3):
                troubles[f"{turn.host} is slow to answer"].append(turn.job.id)
            try:
                if held := self._holding + [turn.job.id for turn in self._in_lanes()]:
                    jobs.keep(self._backend, held, troubles)
            except WaveleaseError as error:
                log.warning("could not hold on to jobs", error=str(error))
