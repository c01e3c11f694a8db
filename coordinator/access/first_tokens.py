"""The tokens that exist before anyone can create one: the local stack's, and a deployment's."""

import secrets

from coordinator.access import tokens
from coordinator.access.tenants import lock_tenant
from coordinator.store.connections import Connections
from coordinator.store.tables import DEFAULT_TENANT, Token
from wavelease.api.report import TokenKind
from wavelease.api.wire import TokenRequest
from wavelease.base.levels import Level
from wavelease.errors import Code, WaveleaseError
from wavelease.local.home import Home, write_private


def ensure_local(backend: Connections, home: Home) -> None:
    """In files that only its user can read. Those are kept, unless this database refuses them."""
    for file, kind in ((home.token, TokenKind.HUMAN), (home.worker_token, TokenKind.WORKER)):
        with backend.database.write() as session:
            row = session.get(Token, tokens.digest(file.read_text())) if file.exists() else None
            if row and not row.revoked_at:
                continue
            name = f"local-{secrets.token_hex(3)}"
            request = TokenRequest(name=name, kind=kind, admin=kind == TokenKind.HUMAN)
            request.clearance = Level.SECRET if request.admin else Level.UNCLASSIFIED
            write_private(file, tokens.issue(session, "local stack", DEFAULT_TENANT, request).token)


def adopt_given(backend: Connections) -> None:
    """A new value in the settings replaces the old. One that was revoked stays so."""
    admin = TokenRequest(name="admin", kind=TokenKind.HUMAN, admin=True, clearance=Level.SECRET)
    workers = TokenRequest(name="workers", kind=TokenKind.WORKER)
    settings = backend.settings
    if settings.admin_token and settings.admin_token == settings.worker_token:
        message = "WAVELEASE_WORKER_TOKEN must differ from WAVELEASE_ADMIN_TOKEN."
        raise WaveleaseError(Code.INVALID_SETTINGS, message)
    with backend.database.write() as session:
        lock_tenant(session, DEFAULT_TENANT)  # Replicas start together.
        for secret, request in ((settings.admin_token, admin), (settings.worker_token, workers)):
            if secret and session.get(Token, tokens.digest(secret)) is None:
                tokens.retire(session, "settings", DEFAULT_TENANT, request.name)
                session.flush()
                tokens.issue(session, "settings", DEFAULT_TENANT, request, secret)
