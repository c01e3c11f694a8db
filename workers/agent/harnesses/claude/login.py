"""Finds how Claude Code is signed in, in the order in which it looks itself."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from wavelease.base.variables import CLOUDS, PROXIES, cloud_in, of_the_cloud
from wavelease.harness import HarnessError, HarnessSettings, Installation, Provider
from wavelease.plan import agent_config
from wavelease.plan.agent_config import Table
from workers.agent.gateway import providers
from workers.agent.harnesses import finding, lines
from workers.agent.harnesses.subscription import Subscription

OAUTH = "CLAUDE_CODE_OAUTH_TOKEN"
KEYS = (*providers.KEYS["anthropic"], OAUTH)
_OF_CLAUDE = ("ANTHROPIC_", "CLAUDE_CODE_SKIP_")
_ADMIN_KEYS = ("ANTHROPIC_ADMIN_KEY", "ANTHROPIC_ADMIN_API_KEY")
_NAMED_LOGINS = (
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_FEDERATED_TOKEN_FILE"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
)
_OF_MODELS = ("ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_", "ANTHROPIC_SMALL_FAST_MODEL")
_LOGIN = "claudeAiOauth"
_ASK_EVERY = 60.0


class Logins:
    def __init__(self, settings: HarnessSettings) -> None:
        self.subscription: Subscription | None = None
        self._settings = settings
        self._status: tuple[float, Table] = (0, {})

    def find(self, command: Sequence[str]) -> Installation:
        own = finding.own_folder(self._settings, "CLAUDE_CONFIG_DIR")
        folder = Path(own or finding.home() / ".claude")
        users = _read(folder / "settings.json")
        env = self._variables(finding.environ.get())
        if not (cloud_in(env) or any(map(env.get, KEYS))):
            theirs = {name: str(value) for name, value in (users.get("env") or {}).items()}
            env = self._variables({**finding.environ.get(), **theirs})
        found = Installation(command, "", env=env, keeps_state=False)
        if cloud := cloud_in(env):
            named = [Path(env[name]) for name in _NAMED_LOGINS if name in env]
            usual = finding.home() / CLOUDS[cloud][1].removeprefix("~/")
            logins = [*self._settings.login_files, *(named or [usual])]
            return replace(found, payer=f"billed by use, through {cloud}", login_files=logins)
        if name := next(filter(env.get, providers.KEYS["anthropic"]), None):
            return self._routed(found, f"billed by use, through {name}")
        if (helper := users.get("apiKeyHelper")) and self._settings.gateway:
            found = self._routed(found, "billed by use, through apiKeyHelper")
            return replace(found, providers=[replace(found.providers[0], key_command=str(helper))])
        if env.get(OAUTH):
            return self._routed(replace(found, subscription=True), f"the subscription in {OAUTH}")
        return self._signed_in(found, folder, own)

    def _signed_in(self, found: Installation, folder: Path, own: str) -> Installation:
        """By `claude auth login`."""
        env, payer = dict(found.env), "the subscription that is signed in"
        subscription = Subscription(folder / ".credentials.json", [_LOGIN], _expiry)
        if subscription.keep_in_step():
            self.subscription = subscription
            env["CLAUDE_SECURESTORAGE_CONFIG_DIR"] = str(subscription.copy.parent)
            found = replace(found, subscription=True, env=env, login_files=[subscription.opened])
            return self._routed(found, payer, passes_login=True)
        if key := _read(Path(own or finding.home(), ".claude.json")).get("primaryApiKey"):
            found = replace(found, env=env | {"ANTHROPIC_API_KEY": str(key)})
            return self._routed(found, "billed by use, to the Console key that is signed in")
        if not (status := self._asked(found.command, own)).get("loggedIn"):
            remedy = "run `claude auth login`, or set ANTHROPIC_API_KEY"
            raise HarnessError(f"claude is not signed in: {remedy}", "unavailable")
        # Only the CLI can read it, as in the keychain of macOS.
        is_subscription = status.get("authMethod") in ("claude.ai", "oauth_token")
        env["CLAUDE_SECURESTORAGE_CONFIG_DIR"] = own
        # A login of any kind opens the keychain to the CLI.
        logins = [*self._settings.login_files, subscription.opened]
        found = replace(found, subscription=is_subscription, env=env, login_files=logins)
        payer = payer if is_subscription else "billed by use, to the account that is signed in"
        return self._routed(found, payer, passes_login=True)

    def _routed(self, found: Installation, payer: str, passes_login: bool = False) -> Installation:
        if not self._settings.gateway:
            return replace(found, payer=payer)
        provider: Provider = replace(providers.anthropic(found.env), passes_login=passes_login)
        if found.subscription and not passes_login:
            login = providers.bearer(found.env[OAUTH])
            provider = replace(provider, headers={**provider.headers, **login})
        env = providers.without_logins(found.env)
        env.pop(OAUTH, None)
        return replace(found, payer=payer, env=env, providers=[provider])

    def _variables(self, given: Mapping[str, str]) -> dict[str, str]:
        switched = {**given, **self._settings.env}
        prefixes = _OF_CLAUDE if cloud_in(switched) else _OF_MODELS
        names = {*KEYS, *CLOUDS, *PROXIES, *of_the_cloud(switched), *self._settings.pass_env}
        names |= {providers.URLS["anthropic"], providers.CUSTOM_HEADERS}
        return {
            name: value
            for name, value in given.items()
            if value and (name in names or (name.startswith(prefixes) and name not in _ADMIN_KEYS))
        } | self._settings.env

    def _asked(self, command: Sequence[str], own: str) -> Table:
        if time.monotonic() > self._status[0]:
            env = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", **self._settings.env}
            env |= {"CLAUDE_CONFIG_DIR": own} if own else {}
            status = lines.parse(finding.ask([*command, "auth", "status"], env))
            self._status = time.monotonic() + _ASK_EVERY, status
        return self._status[1]


def _expiry(saved: Table) -> object:
    return saved[_LOGIN]["expiresAt"] if saved[_LOGIN]["refreshToken"] else None


def _read(file: Path) -> Table:
    with suppress(OSError, ValueError):
        return agent_config.parse(file.name, file.read_bytes())
    return {}
