"""Signs browsers in. A cookie stands for a token without holding it, and opens only the board."""

import secrets
from datetime import datetime, timedelta

from sqlalchemy import delete
from sqlalchemy.orm import Session

from coordinator.access import tokens
from coordinator.access.principal import Capability, Principal
from coordinator.store.connections import Connections
from coordinator.store.database import clock, log_event
from coordinator.store.tables import SignIn
from wavelease.api.wire import SignInLink
from wavelease.errors import Code, WaveleaseError

COOKIE_LASTS = timedelta(days=14)
_LINK_LASTS = timedelta(hours=1)


def create_link(backend: Connections, principal: Principal, token: str) -> SignInLink:
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.write() as session:
        code, expires_at = _add(session, principal, tokens.digest(token), is_link=True)
    return SignInLink(path=f"/sign-in?code={code}", expires_at=expires_at)


def with_token(backend: Connections, token: str) -> str:
    """Returns the cookie's secret."""
    principal = tokens.authenticate(backend, token)
    principal.require(Capability.READ_SUMMARIES)
    with backend.database.write() as session:
        return _begin(session, principal, tokens.digest(token))


def with_link(backend: Connections, code: str) -> str:
    with backend.database.write() as session:
        link = delete(SignIn).filter_by(hash=tokens.digest(code), is_link=True)
        live = link.where(SignIn.expires_at > clock(session))
        if (token_hash := session.scalar(live.returning(SignIn.token_hash))) is None:
            message = (
                "This link has been used, or has expired. `wavelease board --link` gives another."
            )
            raise WaveleaseError(Code.UNAUTHENTICATED, message)
        return _begin(session, tokens.look_up(session, token_hash), token_hash)


def authenticate(backend: Connections, secret: str) -> Principal:
    with backend.database.read() as session:
        row = session.get(SignIn, tokens.digest(secret))
        if row is None or row.is_link or row.expires_at <= clock(session):
            raise WaveleaseError(Code.UNAUTHENTICATED, "Sign in first.")
        return tokens.look_up(session, row.token_hash)


def end(backend: Connections, secret: str) -> None:
    with backend.database.write() as session:
        session.execute(delete(SignIn).filter_by(hash=tokens.digest(secret)))


def _begin(session: Session, principal: Principal, token_hash: str) -> str:
    log_event(
        session, principal.tenant, "token.signed_in", principal.actor, "signed in to the board"
    )
    return _add(session, principal, token_hash, is_link=False)[0]


def _add(
    session: Session, principal: Principal, token_hash: str, is_link: bool
) -> tuple[str, datetime]:
    now, secret = clock(session), secrets.token_urlsafe(32)
    session.execute(delete(SignIn).where(SignIn.expires_at <= now))
    row = SignIn(tenant=principal.tenant, hash=tokens.digest(secret), token_hash=token_hash)
    row.is_link, row.expires_at = is_link, now + (_LINK_LASTS if is_link else COOKIE_LASTS)
    session.add(row)
    return secret, row.expires_at
