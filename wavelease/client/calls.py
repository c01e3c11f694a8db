"""The API's operations on runs, decisions and the fleet, described once for both clients."""

import string
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from wavelease.api import directing, report, wire
from wavelease.api.decisions import AnswerRequest, Decision, DecisionRequest, ListedDecision
from wavelease.api.report import Page, RunSummary
from wavelease.client.requests import body_of, path_of, run_path
from wavelease.client.transport import Call
from wavelease.plan.loader import Plan
from wavelease.plan.model import Task

_IN_HEADERS = string.punctuation + " "


def submit(plan: Plan, *, idempotency_key: str | None = None) -> Call[report.Submitted]:
    """Start a run. The same key with the same plan returns the run that it started before."""
    # Quoted, as a header can hold only ASCII.
    key = (
        {"idempotency-key": quote(idempotency_key.strip(), _IN_HEADERS).encode()}
        if idempotency_key
        else {}
    )
    return Call("POST", "runs", report.Submitted, plan, headers=key, timeout=300)


def status(run_id: str) -> Call[report.Report]:
    """Everything about a run."""
    return Call("GET", run_path(run_id), report.Report)


def summary(run_id: str) -> Call[RunSummary]:
    """A run without its tasks."""
    return Call("GET", f"{run_path(run_id)}/summary", RunSummary)


def runs(
    *,
    status: Sequence[str] = (),
    initiative: str | None = None,
    after: str | None = None,
    limit: int = 100,
) -> Call[Page[RunSummary]]:
    """Newest first."""
    query = {"status": list(status), "initiative": initiative, "after": after, "limit": limit}
    return Call("GET", "runs", Page[RunSummary], query=query)


def tasks(
    run_id: str, *, status: Sequence[str] = (), after: str | None = None, limit: int = 100
) -> Call[Page[report.TaskReport]]:
    query = {"status": list(status), "after": after, "limit": limit}
    return Call("GET", f"{run_path(run_id)}/tasks", Page[report.TaskReport], query=query)


def events(run_id: str, *, after: str | None = None, limit: int = 100) -> Call[Page[report.Event]]:
    """Oldest first. To follow a run, pass the last `event_id` seen as `after`."""
    query = {"after": after, "limit": limit}
    return Call("GET", f"{run_path(run_id)}/events", Page[report.Event], query=query)


def log(
    run_id: str, alias: str, *, attempt: int | None = None, offset: int = 0, raw: bool = False
) -> Call[report.Log]:
    """A piece of what an attempt printed; by default the latest attempt.

    With `raw`, of a model agent's own event stream.
    """
    query = {"alias": alias, "attempt": attempt, "offset": offset, "raw": raw}
    return Call("GET", f"{run_path(run_id)}/log", report.Log, query=query)


def patches(
    run_id: str, alias: str | None = None, *, after: str | None = None, limit: int = 20
) -> Call[Page[report.Patch]]:
    """What a run's tasks landed, in order."""
    query = {"alias": alias, "after": after, "limit": limit}
    return Call("GET", f"{run_path(run_id)}/patches", Page[report.Patch], query=query)


def pause(run_id: str, *, interrupted: bool = False) -> Call[RunSummary]:
    """Start nothing new. Attempts that are running end, and land.

    A run that is paused as `interrupted` also goes on when someone waits for it.
    """
    query = {"interrupted": interrupted or None}
    return Call("POST", f"{run_path(run_id)}/pause", RunSummary, query=query)


def resume(run_id: str) -> Call[RunSummary]:
    return Call("POST", f"{run_path(run_id)}/resume", RunSummary)


def cancel(run_id: str) -> Call[RunSummary]:
    """Stop a run, saving its agents' work. `wait` returns when that is done."""
    return Call("POST", f"{run_path(run_id)}/cancel", RunSummary)


def retry(run_id: str, alias: str | None = None) -> Call[RunSummary]:
    """Run again what failed or was cancelled, and what depends on it."""
    return Call(
        "POST", f"{run_path(run_id)}/retry", RunSummary, body_of(wire.RetryRequest, alias=alias)
    )


def close_run(run_id: str, status: str = "completed") -> Call[report.Closed]:
    """End a run as it stands. As completed, this is refused while an attempt is live."""
    body = body_of(wire.CloseRequest, status=status)
    return Call("POST", f"{run_path(run_id)}/close", report.Closed, body)


def recover(run_id: str) -> Call[report.Recovered]:
    """Take a hosted run up again: the tasks that were running can be claimed anew."""
    return Call("POST", f"{run_path(run_id)}/recover", report.Recovered)


def finalize(run_id: str) -> Call[RunSummary]:
    """End a hosted run: cancel what is unfinished, and keep the results."""
    return Call("POST", f"{run_path(run_id)}/finalize", RunSummary)


def cleanup(
    *, max_age_seconds: float = 1800, repo: str | None = None, dry_run: bool = False
) -> Call[report.CleanedUp]:
    """Archive the hosted runs that have been quiet for this long."""
    body = body_of(wire.CleanupRequest, max_age_seconds=max_age_seconds, repo=repo, dry_run=dry_run)
    return Call("POST", "cleanup", report.CleanedUp, body)


def extend(
    run_id: str,
    tasks: Sequence[Task | Mapping[str, object]],
    *,
    after: Sequence[str] = (),
    force: bool = False,
    reason: str | None = None,
) -> Call[report.Extended]:
    """Add tasks. The first starts when all the aliases in `after` have ended, even by failing."""
    body = body_of(wire.ExtendRequest, tasks=tasks, after=after, force=force, reason=reason)
    return Call("POST", f"{run_path(run_id)}/extend", report.Extended, body)


def rollup(run_id: str) -> Call[directing.Rollup]:
    return Call("GET", f"{run_path(run_id)}/rollup", directing.Rollup)


def board() -> Call[directing.Board]:
    return Call("GET", "board", directing.Board)


def ask(question: str, **fields: object) -> Call[Decision]:
    """Raise a decision. The fields are those of `POST /decisions`, with `class_` for `class`."""
    return Call(
        "POST", "decisions", Decision, body_of(DecisionRequest, question=question, **fields)
    )


def decisions(
    *,
    run_id: str | None = None,
    status: Sequence[str] = (),
    after: str | None = None,
    limit: int = 100,
) -> Call[Page[ListedDecision]]:
    """The most urgent first. By default, those that are unanswered."""
    query = {"run_id": run_id, "status": list(status), "after": after, "limit": limit}
    return Call("GET", "decisions", Page[ListedDecision], query=query)


def decision(decision_id: str) -> Call[Decision]:
    return Call("GET", path_of("decision", decision_id), Decision)


def answer(
    decision_id: str,
    option: str | None = None,
    *,
    text: str | None = None,
    amount: float | str | None = None,
    rationale: str | None = None,
) -> Call[Decision]:
    body = body_of(AnswerRequest, option=option, text=text, amount=amount, rationale=rationale)
    return Call("POST", f"{path_of('decision', decision_id)}/answer", Decision, body)


def ack(decision_id: str) -> Call[Decision]:
    return Call("POST", f"{path_of('decision', decision_id)}/ack", Decision)


def withdraw(decision_id: str) -> Call[Decision]:
    return Call("POST", f"{path_of('decision', decision_id)}/withdraw", Decision)


def limits(*, tenant: str | None = None) -> Call[directing.LimitsReport]:
    return Call("GET", "limits", directing.LimitsReport, query={"tenant": tenant})


def set_limits(
    limits: Mapping[str, object], *, tenant: str | None = None
) -> Call[directing.LimitsReport]:
    """Replaces all of the tenant's limits."""
    body = body_of(directing.Limits, **limits)
    return Call("PUT", "limits", directing.LimitsReport, body, {"tenant": tenant})


def add_target(name: str, url: str, *, always: bool = False) -> Call[directing.Target]:
    body = body_of(directing.TargetRequest, name=name, url=url, always=always)
    return Call("POST", "targets", directing.Target, body)


def targets(*, after: str | None = None, limit: int = 100) -> Call[Page[directing.Target]]:
    return Call("GET", "targets", Page[directing.Target], query={"after": after, "limit": limit})


def remove_target(name: str) -> Call[directing.Target]:
    return Call("DELETE", "targets", directing.Target, query={"name": name})


def leases(*, after: str | None = None, limit: int = 100) -> Call[Page[report.LeaseReport]]:
    return Call("GET", "leases", Page[report.LeaseReport], query={"after": after, "limit": limit})


def workers(*, after: str | None = None, limit: int = 100) -> Call[Page[report.WorkerReport]]:
    """The agent workers that are alive."""
    return Call("GET", "workers", Page[report.WorkerReport], query={"after": after, "limit": limit})


def audit(
    *,
    tenant: str | None = None,
    since: str | None = None,
    after: str | None = None,
    limit: int = 100,
) -> Call[Page[report.AuditEvent]]:
    """Every event of the tenant, oldest first. `since` is a duration."""
    query = {"tenant": tenant, "since": since, "after": after, "limit": limit}
    return Call("GET", "audit", Page[report.AuditEvent], query=query)


def gc(*, older_than: str | None = None, dry_run: bool = False) -> Call[report.Collected]:
    """Remove runs that ended long ago, with their logs and saved work. Branches stay."""
    body = body_of(wire.GcRequest, older_than=older_than, dry_run=dry_run)
    return Call("POST", "gc", report.Collected, body)


def create_token(
    name: str,
    kind: str,
    *,
    tenant: str | None = None,
    admin: bool = False,
    clearance: str = "UNCLASSIFIED",
    expires_in: str | None = None,
) -> Call[report.NewToken]:
    fields = {"tenant": tenant, "admin": admin, "clearance": clearance, "expires_in": expires_in}
    body = body_of(wire.TokenRequest, name=name, kind=kind, **fields)
    return Call("POST", "tokens", report.NewToken, body)


def set_clearance(
    name: str, clearance: str, *, tenant: str | None = None
) -> Call[report.TokenReport]:
    body = body_of(wire.ClearanceRequest, name=name, clearance=clearance, tenant=tenant)
    return Call("PATCH", "tokens", report.TokenReport, body)


def set_tenant(name: str, repositories: Sequence[str] = ()) -> Call[report.TenantReport]:
    """Create a tenant, or replace the repositories that it may work on. None allows any."""
    body = body_of(wire.TenantRequest, name=name, repositories=repositories)
    return Call("PUT", "tenants", report.TenantReport, body)


def tenants(
    *, after: str | None = None, limit: int = 100
) -> Call[report.Page[report.TenantReport]]:
    query = {"after": after, "limit": limit}
    return Call("GET", "tenants", report.Page[report.TenantReport], query=query)


def role_token(kind: str) -> Call[report.NewToken]:
    return Call("POST", "tokens/role", report.NewToken, body_of(wire.RoleRequest, kind=kind))


def sign_in_link() -> Call[wire.SignInLink]:
    return Call("POST", "tokens/link", wire.SignInLink)


def tokens(
    *, tenant: str | None = None, after: str | None = None, limit: int = 100
) -> Call[Page[report.TokenReport]]:
    query = {"tenant": tenant, "after": after, "limit": limit}
    return Call("GET", "tokens", Page[report.TokenReport], query=query)


def revoke_token(name: str, *, tenant: str | None = None) -> Call[report.TokenReport]:
    return Call("DELETE", "tokens", report.TokenReport, query={"name": name, "tenant": tenant})
