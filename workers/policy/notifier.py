"""Tells people: by signed webhook, by Slack or e-mail, and in Flower."""

import asyncio
import json
from datetime import UTC, datetime

import httpx2
from standardwebhooks import Webhook

from coordinator import links
from coordinator.access.principal import Principal
from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.features.notifications import outbox
from coordinator.features.status import inbox
from coordinator.store.tables import Target
from coordinator.views import reports
from wavelease.api.caveats import as_text
from wavelease.api.decisions import UNANSWERED, Decision
from wavelease.api.report import Report, TokenKind
from wavelease.api.wording import tally, took
from wavelease.base.money import format_dollars
from wavelease.base.text import headline, printable
from workers.policy.results import JobFailed, Later

# With the doubling backoff, that is about six hours of trying.
_MOST_TRIES = 18
_TIMEOUT = 10
_ROOM_FOR_CAVEATS = 6_000


class WaitsForAPerson(JobFailed):
    """Makes a decision show in Flower as a failure, so that a stuck fleet does not look healthy."""


def show_in_flower(backend: Backend, job: jobs.Taken) -> str:
    decision = inbox.get(backend, _reader(job), job.subject)
    jobs.finish(backend, job)
    if decision.status in UNANSWERED:
        raise WaitsForAPerson(f"{headline(decision.question, 300)} Answer with: {decision.command}")
    return f"{decision.decision_id} was {decision.status}"


def notify(backend: Backend, job: jobs.Taken) -> str:
    """At least once: a receiver tells repeats by their `webhook-id`."""
    notice = outbox.Notice.model_validate_json(job.payload or "")
    with backend.database.read() as session:
        target = session.get(Target, (job.tenant, job.subject))
    if target is None:
        jobs.finish(backend, job)
        return "the target has been removed"
    reader = _reader(job)
    decision = inbox.get(backend, reader, notice.decision_id) if notice.decision_id else None
    if decision:
        report = reports.report_on(backend, reader, decision) if decision.run_id else None
    else:
        report = reports.report(backend, reader, notice.run_id or "")
    link = (
        links.to_decision(decision.decision_id) if decision else links.to_run(notice.run_id or "")
    )
    link = backend.settings.public_url + link if backend.settings.public_url else ""
    if target.secret:
        problem = _post(target.url, target.secret, job.id, _payload(notice, report, decision))
    else:
        problem = _apprise(target.url, *_in_words(notice, report, decision), link)
    if problem and job.tries < _MOST_TRIES:
        raise Later(f"{target.name}: {problem}")
    jobs.finish(backend, job)
    if problem:
        raise JobFailed(f"gave up on {target.name}: {problem}")
    return f"told {target.name}"


def _reader(job: jobs.Taken) -> Principal:
    return Principal(job.tenant, TokenKind.SERVICE, jobs.POLICY_WORKER)


def _payload(notice: outbox.Notice, report: Report | None, decision: Decision | None) -> bytes:
    views = {"report": report, "decision": decision}
    data = {name: view and view.model_dump(mode="json") for name, view in views.items()}
    return json.dumps(
        {"type": notice.type, "timestamp": notice.at.isoformat(), "data": data}
    ).encode()


def _post(url: str, secret: str, message_id: str, body: bytes) -> str | None:
    """Returns what went wrong, in words that do not hold the URL: it may be a credential."""
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body),
    }

    async def post() -> str | None:
        # For the whole call. The client's own timeout starts afresh with each byte.
        async with (
            asyncio.timeout(_TIMEOUT),
            httpx2.AsyncClient(timeout=None) as client,
            client.stream("POST", url, content=body, headers=headers) as reply,
        ):
            return None if reply.is_success else f"it answered {reply.status_code}"

    try:
        return asyncio.run(post())
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        return type(error).__name__


def _apprise(url: str, title: str, body: str, link: str) -> str | None:
    from apprise import Apprise, NotifyFormat  # Slow to import, and many fleets never use it.

    # Slack would take <!channel> in an agent's question as an order to alert everyone.
    title, body = (printable(text).replace("<", "\u2039") for text in (title, body))
    sent = Apprise(url).notify(
        f"{body}\n\n{link}".strip(), headline(title), body_format=NotifyFormat.TEXT
    )
    return None if sent else "it could not be sent"


def _in_words(
    notice: outbox.Notice, report: Report | None, decision: Decision | None
) -> tuple[str, str]:
    if decision:
        where = f"Run {decision.run_id}" if decision.run_id else "Wavelease"
        what = (
            "has an overdue decision" if notice.type == "decision.overdue" else "needs a decision"
        )
        return f"{where} {what} ({decision.class_})", f"{decision.question}\n\n{decision.command}"
    assert report is not None
    lines = [
        report.goal,
        tally(report),
        *as_text(report.caveats, _ROOM_FOR_CAVEATS),
        f"Took: {took(report.created_at, report.ended_at or notice.at)}",
        f"Spent: {format_dollars(report.spend.usd)}",
        f"Branch: {report.branch}" if report.head else "",
        report.pull_request,
    ]
    is_ready = notice.type == "pull_request.ready"
    what = "has its pull request ready" if is_ready else notice.type.removeprefix("run.")
    return f"Run {report.run_id} {what}", "\n".join(filter(None, lines))
