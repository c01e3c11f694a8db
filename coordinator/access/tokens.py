"""Creates, checks and revokes tokens. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import bindparam, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from coordinator.access.principal import ATTEMPT, Capability, Principal
from coordinator.paging import Window
from coordinator.store.connections import Connections
from coordinator.store.database import clock, insert_if_absent, log_event
from coordinator.store.tables import Attempt, Tenant, Token
from wavelease.api.report import NewToken, Page, TokenKind, TokenReport
from wavelease.api.wire import ATTEMPT_TOKEN_PREFIX, ClearanceRequest, RoleRequest, TokenRequest
from wavelease.base.durations import parse_duration
from wavelease.base.levels import Level
from wavelease.errors import Code, WaveleaseError, invalid

_AS = "/as-"
_BY_HASH = select(Token.__table__).where(Token.hash == bindparam("hash"))


def digest(token: str) -> str:
    """Tokens are long and random, so a fast hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def attempt_token(claim_id: str) -> str:
    """Derived from the claim, so that a repeated claim gets the same token though none is kept."""
    return ATTEMPT_TOKEN_PREFIX + digest(f"attempt:{claim_id}")


def authenticate(backend: Connections, token: str | None) -> Principal:
    if not token:
        raise _unauthenticated("No token was sent. Set WAVELEASE_TOKEN.")
    with backend.database.read() as session:
        if token.startswith(ATTEMPT_TOKEN_PREFIX):
            attempt = session.scalar(select(Attempt).where(Attempt.token_hash == digest(token)))
            if attempt is None or attempt.deadline is None:
                raise _unauthenticated("This token's attempt is over.")
            return Principal(attempt.tenant, ATTEMPT, attempt.id)
        return look_up(session, digest(token))


def confirm(session: Session, principals: Iterable[Principal]) -> None:
    """Workers call so often that admission leaves the look-up to the transaction of their call."""
    for token_hash in {one.to_confirm for one in principals if one.to_confirm}:
        look_up(session, token_hash)


def look_up(session: Session, token_hash: str) -> Principal:
    row = session.connection().execute(_BY_HASH, {"hash": token_hash}).first()
    if row is None:
        raise _unauthenticated("The coordinator does not know this token. Check WAVELEASE_TOKEN.")
    if row.revoked_at:
        raise _unauthenticated(f"The token {row.name!r} was revoked.")
    if row.expires_at and row.expires_at <= clock(session):
        raise _unauthenticated(f"The token {row.name!r} has expired.")
    return Principal(row.tenant, row.kind, row.name, row.admin, row.clearance)


def create(backend: Connections, principal: Principal, request: TokenRequest) -> NewToken:
    tenant = principal.administered(request.tenant)
    if request.admin and request.kind != TokenKind.HUMAN:
        raise invalid("Only a human token can be an admin.")
    if _AS in request.name:
        raise invalid(f"Names with {_AS!r} are kept for editors.")
    try:
        with backend.database.write(tenant) as session:
            return issue(session, principal.actor, tenant, request)
    except IntegrityError:
        message = f"A token named {request.name!r} exists. Revoke it, or pick another name."
        raise WaveleaseError(Code.ALREADY_EXISTS, message) from None


def issue(
    session: Session, actor: str, tenant: str, request: TokenRequest, secret: str | None = None
) -> NewToken:
    now, secret = clock(session), secret or f"wl_{secrets.token_urlsafe(32)}"
    lifetime = timedelta(seconds=parse_duration(request.expires_in)) if request.expires_in else None
    row = Token(
        tenant=tenant,
        hash=digest(secret),
        name=request.name,
        kind=request.kind,
        admin=request.admin,
        clearance=request.clearance,
        created_at=now,
        expires_at=now + lifetime if lifetime else None,
    )
    insert_if_absent(session, Tenant, name=tenant)
    session.add(row)
    _log(session, actor, row, "created")
    return NewToken(**_view(row).model_dump(), token=secret)


def for_role(
    backend: Connections, principal: Principal, own: str, request: RoleRequest
) -> NewToken:
    """A lesser token for an editor, which expires and is revoked with the caller's `own`.

    It is the same each time, so that an editor that restarts still owns its runs.
    """
    principal.require(Capability.READ_SUMMARIES)
    principal.require_kind([TokenKind.HUMAN, request.kind], f"act as a {request.kind}")
    secret = own if principal.kind == request.kind else f"wl_{digest(f'{request.kind}:{own}')}"
    with backend.database.write() as session:
        parent = session.get_one(Token, digest(own), with_for_update=True)
        if (row := session.get(Token, digest(secret))) is None:
            name, now = _role_name(parent.name, request.kind), clock(session)
            row = Token(tenant=parent.tenant, hash=digest(secret), name=name, kind=request.kind)
            row.admin, row.created_at, row.expires_at = False, now, parent.expires_at
            row.clearance = parent.clearance
            session.add(row)
            _log(session, principal.actor, row, "created")
        if row.revoked_at:
            message = (
                f"The token {row.name!r} was revoked. An editor now needs a new token of yours."
            )
            raise _unauthenticated(message)
        return NewToken(**_view(row).model_dump(), token=secret)


def list_tokens(
    backend: Connections, principal: Principal, tenant: str | None, window: Window
) -> Page[TokenReport]:
    tenant = principal.administered(tenant)
    query = select(Token).where(Token.tenant == tenant)
    with backend.database.read(tenant) as session:
        return window.slice(
            [_view(row) for row in session.scalars(query.order_by(Token.created_at))]
        )


def revoke(
    backend: Connections, principal: Principal, name: str, tenant: str | None
) -> TokenReport:
    tenant = principal.administered(tenant)
    with backend.database.write(tenant) as session:
        if (row := retire(session, principal.actor, tenant, name)) is None:
            raise _no_such(name)
        return _view(row)


def clear(backend: Connections, principal: Principal, request: ClearanceRequest) -> TokenReport:
    """Those that are derived from it follow."""
    tenant = principal.administered(request.tenant)
    with backend.database.write(tenant) as session:
        if not (family := _family(session, tenant, request.name)):
            raise _no_such(request.name)
        for token in family:
            token.clearance = request.clearance
            _log(session, principal.actor, token, "cleared")
        return _view(family[0])


def retire(session: Session, actor: str, tenant: str, name: str) -> Token | None:
    """Revokes the live token of this name, if there is one, and those derived from it."""
    for token in (family := _family(session, tenant, name)):
        token.revoked_at = clock(session)
        _log(session, actor, token, "revoked")
    return family[0] if family else None


def _family(session: Session, tenant: str, name: str) -> list[Token]:
    live = select(Token).filter_by(tenant=tenant, revoked_at=None)
    row = session.scalar(live.filter_by(name=name).with_for_update())
    lesser = live.where(Token.name.in_(_role_name(name, kind) for kind in TokenKind))
    return [row, *session.scalars(lesser)] if row else []


def _no_such(name: str) -> WaveleaseError:
    return WaveleaseError(Code.NOT_FOUND, f"There is no live token named {name!r}.")


def holder(principal: Principal) -> str:
    """The name of its token, or of the token from which that was derived for an editor."""
    return holder_of(principal.actor)


def holder_of(actor: str) -> str:
    kind, _, name = actor.partition(":")
    return name.removesuffix(_role_name("", kind))


def actors_of(name: str) -> list[str]:
    """Each way in which the event log could name this holder."""
    return [f"{kind}:{one}" for kind in TokenKind for one in (name, _role_name(name, kind))]


def _role_name(name: str, kind: str) -> str:
    return f"{name}{_AS}{kind}"


def _log(session: Session, actor: str, row: Token, verb: str) -> None:
    message = f"{verb} the {row.kind} token {row.name!r}"
    if verb == "cleared" or row.clearance != Level.UNCLASSIFIED:
        message += f", for {row.clearance}"
    log_event(session, row.tenant, f"token.{verb}", actor, message)


def _view(row: Token) -> TokenReport:
    return TokenReport.model_validate(row, from_attributes=True)


def _unauthenticated(message: str) -> WaveleaseError:
    return WaveleaseError(Code.UNAUTHENTICATED, message)
