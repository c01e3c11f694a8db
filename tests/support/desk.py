"""The coordinator's operations on a real database and Redis, with the test playing the workers."""

import asyncio
import json
import secrets
from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from coordinator import tenancy
from coordinator.access import tokens
from coordinator.access.principal import Principal
from coordinator.engine.attempts import claim, finish, heartbeat, landings
from coordinator.engine.core import jobs
from coordinator.engine.decisions import effects
from coordinator.engine.decisions.review import review
from coordinator.engine.reconcile import Reconciler
from coordinator.engine.rules.landings import Ending
from coordinator.features import limits
from coordinator.features.agents import own_attempt, presence
from coordinator.features.assignments import starting
from coordinator.features.consults import specs
from coordinator.features.delivery.merge import deployments
from coordinator.features.runs import answers, submit
from coordinator.features.status import inbox
from coordinator.paging import Window
from coordinator.store.tables import (
    Attempt,
    Batch,
    CoolDown,
    Decision,
    Delivery,
    DeliveryStep,
    Diff,
    Firing,
    Initiative,
    Job,
    JobKind,
    Product,
    Task,
    Tick,
    Trigger,
    Worker,
)
from coordinator.views import reports
from wavelease.api import wire
from wavelease.api.decisions import AnswerRequest
from wavelease.api.directing import Limits
from wavelease.api.report import HarnessReport, Outcome
from wavelease.api.spending import Usage
from wavelease.base.levels import Level
from wavelease.plan import loader

HUMAN = Principal("default", "human", "ada", admin=True, clearance=Level.SECRET)
WORKER = Principal("default", "worker", "w")
DIRECTOR = Principal("default", "director", "d")
SERVICE = Principal("default", "service", "s")
HANDLERS = {
    JobKind.REVIEW: review,
    JobKind.DRAFT_SPEC: specs.submit_draft,
    JobKind.ASSIGN: starting.start,
    JobKind.BACK_UP: deployments.back_up,
    JobKind.APPLY: effects.apply,
    JobKind.OVERDUE: effects.mark_overdue,
}
TIMES = [(Attempt, "deadline"), (Task, "not_before"), (Task, "approved_until")]
TIMES += [(Job, "due_at"), (Decision, "due_at"), (CoolDown, "until")]
TIMES += [(Decision, "closed_at"), (Delivery, "aside_until"), (Delivery, "moved_at")]
TIMES += [(Initiative, "owner_until"), (Tick, "since"), (Batch, "since")]
TIMES += [(DeliveryStep, "at"), (Trigger, "next_at"), (Trigger, "counts_from"), (Firing, "at")]
TIMES += [(Diff, "asked_at"), (Product, "owner_until")]
COMMIT = "c" * 40
UNWATCHED = {"on_attempt_cap": "fail"}


def task(alias, writes=None, after=(), **fields):
    """By default a task writes the path that is its alias."""
    writes = [alias] if writes is None else writes
    return {"alias": alias, "run": "true", "writes": writes, "depends_on": list(after), **fields}


def harness(name):
    return HarnessReport(name=name, default=True, problem=None, payer="a key", subscription=False)


CLAUDE = (harness("claude"),)


def usage(usd=0.0, tokens=0):
    return Usage(micro_usd=round(usd * 1_000_000), tokens=tokens)


class Desk:
    def __init__(self, backend, redis):
        self.backend = backend
        self.redis = redis
        self.reconciler = Reconciler(backend)
        self.handlers = dict(HANDLERS)
        self._runs, self._harnesses = {}, {}
        self.announce()

    def announce(self, slots=100, queues=("default",), name="w", problem=None, harnesses=CLAUDE):
        here = wire.Presence(name=name, slots=slots, queues=list(queues), problem=problem)
        here.harnesses = self._harnesses[name] = list(harnesses)
        presence.announce(self.backend, WORKER, here)
        with self.backend.database.write() as session:  # It stays alive however slow the test is.
            session.get(Worker, ("default", name)).seen_at += timedelta(hours=1)

    def submit(self, *tasks, key=None, **options):
        """Aliases must differ between a test's runs."""
        place = {} if "repo" in options else {"workspace": "shop"}
        plan = loader.load(json.dumps({"tasks": tasks, **place, **options}, default=str).encode())
        run_id = submit.submit(self.backend, HUMAN, plan, key).run_id
        self._runs |= {one["alias"]: run_id for one in tasks}
        return run_id

    def adopt(self, other):
        """Know another desk's runs by their aliases too."""
        self._runs |= other._runs

    def do(self, operation, *args, who=HUMAN):
        with tenancy.confined_to(who.tenant):
            result = operation(self.backend, who, *args)
            return asyncio.run(result) if asyncio.iscoroutine(result) else result

    def report(self, run_id):
        return self.do(reports.report, run_id)

    def task(self, alias, run_id=None):
        """A task that was added later is looked for in the latest run first."""
        run_id = run_id or self._runs.get(alias)
        runs = [run_id] if run_id else reversed(self._runs.values())
        return next(t for run in runs for t in self.report(run).tasks if t.alias == alias)

    def statuses(self, run_id):
        return {t.alias: t.status.value for t in self.report(run_id).tasks}

    def events(self, run_id):
        return self.do(reports.list_events, run_id, Window(limit=1000)).items

    def history(self, run_id):
        return [(event.task, event.kind) for event in self.events(run_id)]

    def claim(self, alias, claim_id=None, run_id=None):
        """The assignment, or None."""
        claim_id = claim_id or secrets.token_hex(20)
        request = wire.Claim(
            task_id=self.task(alias, run_id).task_id, claim_id=claim_id, worker="w"
        )
        request.harnesses = self._harnesses["w"]
        return self.do(claim.claim, request, who=WORKER).assignment

    def finish(self, attempt, outcome=Outcome.SUCCEEDED, changed=None, **fields):
        work = wire.Work(commit=COMMIT, changed=changed) if changed else None
        report = wire.Finish(outcome=outcome, work=work, **fields)
        return self.do(finish.finish, attempt.attempt_id, report, who=WORKER)

    def complete(self, alias, **fields):
        return self.finish(self.claim(alias), **fields)

    def manage_paths(self, attempt, action, *paths):
        agent = tokens.authenticate(self.backend, attempt.token)
        request = wire.PathsRequest(action=action, paths=list(paths), timeout_seconds=0)
        return self.do(own_attempt.manage_paths, request, who=agent)

    def land(self, attempt, ending=None):
        (job_id,) = self.rows(select(Job.id).filter_by(subject=attempt.attempt_id))
        job = jobs.take(self.backend, job_id)
        below = tuple(landings.describe(self.backend, [job])[0].landed)
        ending = ending or Ending(Outcome.SUCCEEDED, COMMIT, contains=below, is_head=True)
        landings.record(self.backend, [(job, ending)])

    def use(self, attempt, usd=0.0, tokens=0):
        """Report cumulative usage. Returns the new allowance."""
        beat = wire.Heartbeat(usage=usage(usd, tokens))
        return self.do(heartbeat.heartbeat, attempt.attempt_id, beat, who=WORKER).allowance

    def settle(self):
        """Do what the policy worker would, until nothing is left for it."""
        due = select(Job).where(Job.kind.in_(self.handlers), Job.tries == 0).order_by(Job.due_at)
        while found := [job for job in self.rows(due) if job.due_at <= datetime.now(UTC)]:
            for job in found:
                if taken := jobs.take(self.backend, job.id):
                    with tenancy.confined_to(taken.tenant):
                        self.handlers[job.kind](self.backend, taken)

    def decisions(self, who=HUMAN):
        self.settle()
        return self.do(inbox.list_decisions, None, (), Window(), who=who).items

    def answer(self, option=None, who=HUMAN, **fields):
        """Answers the most urgent decision, and lets that take effect."""
        request = AnswerRequest(option=option, **fields)
        self.do(answers.answer, self.decisions()[0].decision_id, request, who=who)
        self.settle()

    def limit(self, **limits_):
        self.do(limits.put, None, Limits(**limits_))

    def rows(self, query):
        with self.backend.database.read() as session:
            return session.scalars(query).all()

    def published(self, queue="agents.default.default"):
        """The aliases in the queue, in the order in which workers would get them."""
        bodies = self.redis.client.lrange(queue, 0, -1)[::-1]
        labels = [json.loads(body)["headers"]["argsrepr"] for body in bodies]
        return [label.split()[1].removeprefix("task=") for label in labels]

    def pop(self):
        alias = self.published()[0]
        self.redis.client.rpop("agents.default.default")
        return alias

    def age(self, seconds, coordinator_was_up=True):
        """Move every deadline and backoff into the past, then reconcile."""
        self.reconciler.tick()
        shift = timedelta(seconds=seconds)
        with self.backend.database.write() as session:
            for table, column in TIMES:
                for row in session.scalars(select(table)):
                    if getattr(row, column):
                        setattr(row, column, getattr(row, column) - shift)
            tick = session.get(Tick, 1)
            tick.at = None if coordinator_was_up else tick.at - shift
        self.reconciler.tick()


def exchange(http, kind, request):
    """The reply to one request of a worker's, over HTTP."""
    return http.post("/exchange", json={"protocol": wire.PROTOCOL, kind: [request]}).json()[kind][0]
