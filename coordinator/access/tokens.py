"""Creates, checks and revokes tokens. Only their hashes are stored."""

import hashlib
import secrets
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from coordinator.access.principal import ATTEMPT, Principal
from coordinator.backend import Backend
from coordinator.paging import Window
from coordinator.store.database import clock, insert_if_absent
from coordinator.store.tables import Attempt, Event, Tenant, Token
from wavelease.durations import parse_duration
from wavelease.errors import Code, WaveleaseError
from wavelease.report import NewToken, Page, TokenKind, TokenReport
from wavelease.wire import TokenRequest

_ATTEMPT_PREFIX = "wla_"


def digest(token: str) -> str:
    """Tokens are long and random, so a fast hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def attempt_token(claim_id: str) -> str:
    """Derived from the claim, so that a repeated claim gets the same token though none is kept."""
    return _ATTEMPT_PREFIX + digest(f"attempt:{claim_id}")


def authenticate(backend: Backend, token: str | None) -> Principal:
    if not token:
        raise _unauthenticated("No token was sent. Set WAVELEASE_TOKEN.")
    with backend.database.read() as session:
        if token.startswith(_ATTEMPT_PREFIX):
            attempt = session.scalar(select(Attempt).where(Attempt.token_hash == digest(token)))
            if attempt is None or attempt.deadline is None:
                raise _unauthenticated("This token's attempt is over.")
            return Principal(attempt.tenant, ATTEMPT, attempt.id)
        row = session.get(Token, digest(token))
        if row is None:
            raise _unauthenticated(
                "The coordinator does not know this token. Check WAVELEASE_TOKEN."
            )
        if row.revoked_at:
            raise _unauthenticated(f"The token {row.name!r} was revoked.")
        if row.expires_at and row.expires_at <= clock(session):
            raise _unauthenticated(f"The token {row.name!r} has expired.")
        return Principal(row.tenant, row.kind, row.name, row.admin)


def create(backend: Backend, principal: Principal, request: TokenRequest) -> NewToken:
    tenant = principal.administered(request.tenant)
    if request.admin and request.kind != TokenKind.HUMAN:
        raise WaveleaseError(Code.INVALID_REQUEST, "Only a human token can be an admin.")
    try:
        with backend.database.write() as session:
            return issue(session, principal.actor, tenant, request)
    except IntegrityError:
        message = f"A token named {request.name!r} exists. Revoke it, or pick another name."
        raise WaveleaseError(Code.ALREADY_EXISTS, message) from None


def issue(session: Session, actor: str, tenant: str, request: TokenRequest) -> NewToken:
    now, secret = clock(session), f"wl_{secrets.token_urlsafe(32)}"
    lifetime = timedelta(seconds=parse_duration(request.expires_in)) if request.expires_in else None
    row = Token(
        tenant=tenant,
        hash=digest(secret),
        name=request.name,
        kind=request.kind,
        admin=request.admin,
        created_at=now,
        expires_at=now + lifetime if lifetime else None,
    )
    insert_if_absent(session, Tenant, name=tenant)
    message = f"created the {row.kind} token {row.name!r}"
    session.add(row)
    session.add(Event(tenant=tenant, at=now, kind="token.created", actor=actor, message=message))
    return NewToken(**_view(row).model_dump(), token=secret)


def list_tokens(
    backend: Backend, principal: Principal, tenant: str | None, window: Window
) -> Page[TokenReport]:
    query = select(Token).where(Token.tenant == principal.administered(tenant))
    with backend.database.read() as session:
        return window.slice(
            [_view(row) for row in session.scalars(query.order_by(Token.created_at))]
        )


def revoke(backend: Backend, principal: Principal, name: str, tenant: str | None) -> TokenReport:
    tenant = principal.administered(tenant)
    with backend.database.write() as session:
        live = select(Token).filter_by(tenant=tenant, name=name, revoked_at=None).with_for_update()
        row = session.scalar(live)
        if row is None:
            raise WaveleaseError(Code.NOT_FOUND, f"There is no live token named {name!r}.")
        row.revoked_at = now = clock(session)
        actor, message = principal.actor, f"revoked the token {name!r}"
        session.add(
            Event(tenant=tenant, at=now, kind="token.revoked", actor=actor, message=message)
        )
        return _view(row)


def _view(row: Token) -> TokenReport:
    return TokenReport.model_validate(row, from_attributes=True)


def _unauthenticated(message: str) -> WaveleaseError:
    return WaveleaseError(Code.UNAUTHENTICATED, message)
