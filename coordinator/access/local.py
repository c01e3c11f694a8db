"""Gives the local stack its own tokens, in files that only its user can read."""

import secrets

from coordinator.access import tokens
from coordinator.backend import Backend
from coordinator.store.tables import DEFAULT_TENANT, Token
from wavelease.local.home import Home, write_private
from wavelease.report import TokenKind
from wavelease.wire import TokenRequest


def ensure_tokens(backend: Backend, home: Home) -> None:
    """Keep the tokens that the files hold, unless this database does not accept them."""
    for file, kind in ((home.token, TokenKind.HUMAN), (home.worker_token, TokenKind.WORKER)):
        with backend.database.write() as session:
            row = session.get(Token, tokens.digest(file.read_text())) if file.exists() else None
            if row and not row.revoked_at:
                continue
            name = f"local-{secrets.token_hex(3)}"
            request = TokenRequest(name=name, kind=kind, admin=kind == TokenKind.HUMAN)
            write_private(file, tokens.issue(session, "local stack", DEFAULT_TENANT, request).token)
