"""The Celery worker that turns messages into attempts."""

import os
import secrets
import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from queue import LifoQueue
from typing import Any

import structlog
from celery import Task, signals
from celery.exceptions import Ignore

from broker.app import create_app
from broker.pool import run_worker, worker_name
from broker.queues import agent_queue, attempt_task
from wavelease.api import lanes
from wavelease.api.report import Outcome, Verdict
from wavelease.api.wire import Assignment, Claim, ClaimReply, Finish, FinishReply, Presence
from wavelease.base import tracing
from wavelease.base.durations import format_duration
from wavelease.base.text import headline
from wavelease.errors import Code, WaveleaseError
from wavelease.plan.model import Weight
from wavelease.plan.roster import Role
from wavelease.settings import Settings
from workers.agent.attempt.disk import Disk
from workers.agent.attempt.host import Host
from workers.agent.attempt.slot import Slot
from workers.agent.confinement import levels
from workers.agent.ending import Ending, Stop
from workers.agent.gateway.server import Gateway
from workers.agent.harnesses.service import Harnesses
from workers.agent.link.link import Link
from workers.agent.link.presence import Announcer, succeed
from workers.agent.local_runs import LocalRuns, local_token
from workers.agent.room import Room
from workers.agent.secrecy.relay import Relay
from workers.agent.supervisor import Supervisor
from workers.folders import own_folder
from workers.git.mirrors import Mirrors
from workers.git.trusted import trusted_git

log = structlog.get_logger()

_CLAIM_PATIENCE = 10.0


class AttemptFailed(Exception):
    """Raised only so that Flower shows the attempt as failed."""


class AgentWorker:
    def __init__(self, settings: Settings, slots: int, queues: list[str], local: bool) -> None:
        """A `local` worker is one that the local stack has started."""
        if not settings.url:
            raise WaveleaseError(Code.INVALID_SETTINGS, "Set WAVELEASE_URL.")
        variables = dict(os.environ)
        enforcer = levels.proven(settings, variables)
        harnesses = Harnesses(settings, variables)
        tracing.configure("worker")
        try:
            self._app = create_app(settings.redis)
        except ValueError as error:
            raise WaveleaseError(Code.INVALID_SETTINGS, f"WAVELEASE_REDIS_URL: {error}") from None
        self._presence = Presence(name=worker_name(), slots=slots, queues=queues)
        folder = own_folder(settings.home / "workers")
        mirrors = Mirrors(folder, trusted_git(folder, settings))
        link = Link(settings.url, local_token(settings) if local else settings.token)
        self._presence.replaces = succeed(folder, self._presence.name, settings)
        self._announcer = Announcer(link, self._presence, harnesses, folder, settings)
        self._draining = self._announcer.draining
        self._host = Host(
            settings=settings,
            tenant=self._announcer.join_fleet(),
            link=link,
            mirrors=mirrors,
            harnesses=harnesses,
            announce=self._announcer.announce_now,
            lend=self._lend,
            disk=Disk(folder / "slots", settings.min_free_mb),
            variables=variables,
            enforcer=enforcer,
            relay=Relay(settings.url),
            gateway=Gateway(),
            leaving=threading.Event(),
        )
        self._local_runs = LocalRuns(self._host) if local else None
        if self._local_runs:
            self._announcer.widen = self._local_runs.harnesses
        self._room = Room(settings)
        self._stops: dict[str, Stop] = {}
        # Last in, first out, so that the warmest checkouts are the ones in use.
        self._slots = LifoQueue[Slot]()
        self._size, self._lent = slots, set[Slot]()
        for number in range(2 * slots, 0, -1):
            self._slots.put(Slot(folder / "slots" / str(number), settings.cut_off_after))

    def run(self) -> int:
        def attempt(task: "Task[Any, str]", task_id: str) -> str:
            return self._handle(task.request.id or "", task_id)

        for role in Role:
            self._app.task(name=attempt_task(role), bind=True, throws=(AttemptFailed,))(attempt)
        signals.task_revoked.connect(self._on_revoked)
        signals.worker_shutting_down.connect(self._drain)
        presence, host = self._presence, self._host
        announcing = _in_background(self._announcer.run, host.leaving)
        _in_background(host.disk.watch, host.leaving)
        _in_background(host.mirrors.keep_tidy, host.settings.retention, host.leaving)
        log.info("serving", name=presence.name, slots=presence.slots, queues=presence.queues)
        log.info("confinement", state=host.enforcer.level)
        for harness in presence.harnesses:
            log.info("harness", name=harness.name, state=harness.problem or harness.payer)
        try:
            name = f"agents@{presence.name}"
            return run_worker(self._app, name, self._queues, self._size, self._capacity)
        finally:
            self._leave()
            announcing.join()
            while not self._slots.empty():
                self._slots.get().close()

    def _queues(self) -> list[str]:
        served = lanes.served(self._presence.queues, self._presence.harnesses)
        return [agent_queue(self._host.tenant, lane) for lane in served]

    def _capacity(self) -> int:
        return 0 if self._presence.problem or self._draining.is_set() else self._presence.slots

    def _lend(self, slot: Slot) -> None:
        if slot not in self._lent and len(self._lent) < self._size:
            self._lent.add(slot)
            self._presence.slots = self._size + len(self._lent)

    def _handle(self, message_id: str, task_id: str) -> str:
        """The return value is what Flower shows. A message that we drop is published again."""
        if message_id in self._stops:
            raise Ignore  # A copy of a message that is being handled must not overwrite its state.
        self._stops[message_id] = stop = Stop()
        slot = self._slots.get()
        try:
            if problem := self._announcer.check():
                return f"not started: {problem}"
            with self._room.claiming(is_idle=len(self._stops) == 1) as offer:
                reply = self._claim(message_id, task_id, offer.lacks)
                offer.taken.extend([reply.assignment.weight] if reply.assignment else [])
            if reply.assignment is None:
                return f"not started: {reply.reason}"
            return self._attempt(slot, reply.assignment, stop)
        except WaveleaseError as error:
            raise AttemptFailed(str(error)) from None
        finally:
            self._lent.discard(slot)
            self._presence.slots = self._size + len(self._lent)
            self._slots.put(slot)
            del self._stops[message_id]

    def _attempt(self, slot: Slot, task: Assignment, stop: Stop) -> str:
        about = {"run_id": task.run_id, "task": task.context.task.alias}
        with tracing.span("attempt", task.trace, **about, attempt_id=task.attempt_id):
            log.info("started", number=task.number)
            supervisor = Supervisor(self._host_of(task, stop), slot, task, stop)
            report, recorded = copy_context().run(supervisor.run)
            outcome = str(recorded.outcome or "landing")
            log.info("finished", outcome=outcome)
            tracing.conclude(outcome, failed=outcome in (Outcome.FAILED, Outcome.LOST))
        return _for_flower(task.number, report, recorded)

    def _host_of(self, task: Assignment, stop: Stop) -> Host:
        try:
            return self._local_runs.host_of(task.run_id) if self._local_runs else self._host
        except WaveleaseError as error:
            stop.request(Ending(Outcome.FAILED, str(error)))
            return self._host

    def _claim(self, message_id: str, task_id: str, lacks: dict[Weight, str]) -> ClaimReply:
        """Repeats use one claim id, so a reply that was lost costs no attempt."""
        name, claim_id = self._presence.name, secrets.token_urlsafe(32)
        claim = Claim(task_id=task_id, claim_id=claim_id, worker=name, message_id=message_id)
        claim.harnesses, claim.lacks = self._presence.harnesses, lacks
        give_up = time.monotonic() + _CLAIM_PATIENCE
        while True:
            try:
                return self._host.link.claim(claim)
            except WaveleaseError as error:
                if error.code == Code.NOT_FOUND:
                    return ClaimReply(reason="the task no longer exists")
                if not error.transient:
                    raise
                if time.monotonic() > give_up or self._draining.wait(0.5):
                    return ClaimReply(reason=str(error))

    def _on_revoked(self, request: Any, terminated: bool, **_: object) -> None:
        if terminated and (stop := self._stops.get(request.id)):
            stop.request(Ending(Outcome.STOPPED, "an operator terminated it", terminated=True))

    def _drain(self, **_: object) -> None:
        """Running attempts get a grace period in which to end. A second signal cuts that short."""
        grace = 0 if self._draining.is_set() else self._host.settings.drain_grace
        self._draining.set()
        _in_background(self._leave, grace)

    def _leave(self, grace: float = 0) -> None:
        if grace and self._stops:
            log.info("draining", attempts=len(self._stops), grace=format_duration(grace))
        self._host.leaving.wait(grace)
        self._host.leaving.set()
        for stop in list(self._stops.values()):
            stop.request(Ending(Outcome.STOPPED, "its worker was shut down"))


def _in_background(work: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


def _for_flower(number: int, report: Finish, recorded: FinishReply) -> str:
    if report.terminated:
        raise Ignore  # Flower shows it as revoked, and should go on doing so.
    outcome = recorded.outcome or Outcome.SUCCEEDED
    words = f"attempt {number} {outcome}"
    if report.verdict and outcome == Outcome.SUCCEEDED:
        words += f", verdict {report.verdict}"
    if recorded.error:
        words += f": {headline(recorded.error, 300)}"
    grave = report.verdict == Verdict.FAIL or any(f.severity == "P0" for f in report.findings)
    if outcome in (Outcome.FAILED, Outcome.LOST) or grave:
        raise AttemptFailed(words)
    return words
