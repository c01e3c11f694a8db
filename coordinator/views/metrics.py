"""Prometheus metrics. Each scrape reads them from SQL, so every coordinator gives the same."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import product
from typing import Any

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features import limits
from coordinator.store.database import clock
from coordinator.store.tables import Attempt, Decision, Job, Lease, LeaseState, Run, Tenant
from coordinator.views import queues
from wavelease.api.decisions import UNANSWERED, Severity
from wavelease.api.report import Outcome
from wavelease.errors import Code, WaveleaseError
from wavelease.plan.model import DEFAULT_QUEUE

RECENT = timedelta(minutes=10)
# Plans name queues as they like. The rest share one label, which no queue can have.
MOST_QUEUES = 20
OTHER_QUEUES = "(other)"

ByLabels = Counter[tuple[str, ...]]


def serve(backend: Backend, host: str, port: int) -> None:
    registry = CollectorRegistry()
    registry.register(Metrics(backend))
    try:
        start_http_server(port, host, registry)
    except OSError as error:
        message = f"Cannot serve metrics on {host}:{port}: {error.strerror}."
        raise WaveleaseError(Code.UNAVAILABLE, message) from None


class Metrics(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            self._backend.check()
            ready = 1
        except WaveleaseError:
            ready = 0
        yield GaugeMetricFamily("wavelease_ready", "Whether the database and Redis answer.", ready)
        try:
            with self._backend.database.read() as session:
                found = list(_Scrape(session).gauges())
        except WaveleaseError:
            return  # No figure is better than a zero, which would scale the workers down.
        yield from found


class _Scrape:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._now = clock(session)
        self._tenants = session.scalars(select(Tenant.name)).all()

    def gauges(self) -> Iterator[GaugeMetricFamily]:
        yield from self._queues()
        now, gauge, count, age = self._now, self._gauge, self._count, self._age
        runs = count(Run.status.in_(OPEN_RUN), Run.tenant, Run.status)
        yield gauge("open_runs", "Runs that have not ended.", runs, status=OPEN_RUN)

        waiting = Lease.state.in_((LeaseState.IN_LINE, LeaseState.KEPT_OUT))
        yield gauge("lease_waiters", "Those who wait for a lease.", count(waiting, Lease.tenant))
        oldest = select(Lease.tenant, func.min(Lease.since)).where(waiting).group_by(Lease.tenant)
        yield gauge("lease_wait_seconds", "How long the oldest has waited.", age(oldest))

        unanswered = Decision.status.in_(UNANSWERED)
        asked = count(unanswered, Decision.tenant, Decision.severity)
        yield gauge("open_decisions", "Decisions with no answer.", asked, severity=list(Severity))
        late = count(unanswered & (Decision.due_at <= now), Decision.tenant)
        yield gauge("overdue_decisions", "Those that are past their due time.", late)

        ended = count(Attempt.ended_at > now - RECENT, Attempt.tenant, Attempt.outcome)
        words = "Attempts that ended in the last 10 minutes."
        yield gauge("recent_attempts", words, ended, outcome=list(Outcome))
        stalled = count(Attempt.deadline.is_not(None) & Attempt.stalled, Attempt.tenant)
        yield gauge("stalled_attempts", "Running attempts whose agent is silent.", stalled)

        due = select(Job.tenant, func.min(Job.due_at)).group_by(Job.tenant)
        yield gauge("policy_lag_seconds", "How long a due job has waited.", age(due))
        troubled = Job.troubled_since.is_not(None)
        words = "Landings, deliveries and notifications that cannot go on."
        yield gauge("held_up_jobs", words, count(troubled, Job.tenant))
        since = (
            select(Job.tenant, func.min(Job.troubled_since)).where(troubled).group_by(Job.tenant)
        )
        yield gauge("held_up_seconds", "How long the oldest has been so.", age(since))
        spent: dict[tuple[str, ...], float] = {
            (tenant.name,): limits.report(self._session, tenant).spent_usd
            for tenant in self._session.scalars(select(Tenant)).all()
        }
        yield gauge("month_spend_dollars", "Charged in this month of UTC.", spent)

    def _queues(self) -> Iterator[GaugeMetricFamily]:
        ready, running, slots = ByLabels(), ByLabels(), ByLabels()
        for tenant in self._tenants:
            for queue, load in queues.loads(self._session, tenant, self._now).items():
                key: tuple[str, ...] = tenant, queue
                ready[key], running[key], slots[key] = load.ready, load.running, load.slots
        named = {key for key, _ in (ready + running + slots).most_common(MOST_QUEUES)}
        named |= {(tenant, DEFAULT_QUEUE) for tenant in self._tenants}
        for name, words, counts in (
            ("backlog_tasks", "Tasks that wait only for a slot.", ready),
            ("running_tasks", "Tasks that hold a slot.", running),
            ("wanted_slots", "Backlog plus running: what to scale workers on.", ready + running),
            ("worker_slots", "Slots of the workers that take tasks.", slots),
        ):
            values = ByLabels(dict.fromkeys(named, 0))
            for key, number in counts.items():
                values[key if key in named else (key[0], OTHER_QUEUES)] += number
            yield self._gauge(name, words, values, queue=[DEFAULT_QUEUE])

    def _gauge(
        self, name: str, words: str, values: Mapping[tuple[str, ...], float], **label: Sequence[str]
    ) -> GaugeMetricFamily:
        """Each tenant has a sample for each of the label's known values, if only a zero."""
        gauge = GaugeMetricFamily(f"wavelease_{name}", words, labels=["tenant", *label])
        zeros = dict.fromkeys(product(self._tenants, *label.values()), 0)
        for labels, value in sorted({**zeros, **values}.items()):
            gauge.add_metric(labels, value)
        return gauge

    def _count(self, where: ColumnElement[bool], *by: Any) -> ByLabels:
        rows = self._session.execute(select(func.count(), *by).where(where).group_by(*by))
        return Counter({tuple(labels): number for number, *labels in rows})

    def _age(self, earliest: Select[str, Any]) -> dict[tuple[str, ...], float]:
        rows = self._session.execute(earliest)
        return {(tenant,): max((self._now - at).total_seconds(), 0) for tenant, at in rows}
