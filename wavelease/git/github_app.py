"""Logs in as a GitHub App, with a token for one repository that is renewed before it expires."""

import time
from datetime import datetime
from pathlib import Path

import httpx2
import jwt
from pydantic import BaseModel, ValidationError

from wavelease.errors import Code, WaveleaseError
from wavelease.git import hosts
from wavelease.git.git import GitError

# A token lasts an hour, and one call of git's may take a quarter of that.
_RENEW_WITHIN = 20 * 60
_HINTS = {
    401: "check `app_id` and `private_key_file` in WAVELEASE_FORGES, and this machine's clock",
    404: "install the App on that repository",
}


class LoginError(GitError):
    """Its `status` is that of GitHub's reply, if there was one."""


class _Installation(BaseModel):
    id: int


class _Token(BaseModel):
    token: str
    expires_at: datetime


class App:
    def __init__(self, url: str, app_id: str, private_key_file: Path) -> None:
        """A key that cannot sign is refused now, and not at each call."""
        self.url = url
        self._id = app_id
        self._tokens: dict[str, _Token] = {}
        try:
            self._key = private_key_file.read_bytes()
            self._proof()
        except (OSError, ValueError, TypeError, AttributeError, jwt.PyJWTError) as error:
            why = error.strerror if isinstance(error, OSError) else "it is not an RSA private key"
            message = f"WAVELEASE_FORGES: cannot use {private_key_file}: {why}"
            raise WaveleaseError(Code.INVALID_SETTINGS, message) from None

    def token(self, project: str) -> str:
        known = self._tokens.get(project)
        if known is None or known.expires_at.timestamp() - time.time() < _RENEW_WITHIN:
            try:
                known = self._tokens[project] = self._new_token(project)
            except (httpx2.HTTPError, ValidationError) as error:
                why = type(error).__name__
                raise LoginError(f"cannot get a token from {self.url}: {why}") from None
        return known.token

    def _new_token(self, project: str) -> _Token:
        def call(method: str, path: str, body: object = None) -> bytes:
            headers = hosts.GITHUB_HEADERS | {"authorization": f"Bearer {self._proof()}"}
            url = f"{hosts.github_api(self.url)}/{path}"
            reply = httpx2.request(method, url, json=body, headers=headers, timeout=30)
            if hint := _HINTS.get(reply.status_code):
                what = f"Authentication failed for the GitHub App on {project}"
                raise LoginError(f"{what}: {hint}", reply.status_code)
            return reply.raise_for_status().content

        installed = _Installation.model_validate_json(call("GET", f"repos/{project}/installation"))
        only = {"repositories": [project.partition("/")[2]]}
        path = f"app/installations/{installed.id}/access_tokens"
        return _Token.model_validate_json(call("POST", path, only))

    def _proof(self) -> str:
        now = int(time.time())  # GitHub allows ten minutes, and its clock may differ from ours.
        return jwt.encode({"iat": now - 60, "exp": now + 480, "iss": self._id}, self._key, "RS256")
