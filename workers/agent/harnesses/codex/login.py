"""Finds how Codex is signed in, and where its calls go."""

import argparse
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

from wavelease.harness import HarnessError, HarnessSettings, Installation, Provider
from wavelease.plan.agent_config import Table
from workers.agent.gateway import providers
from workers.agent.harnesses import finding, lines, project
from workers.agent.harnesses.subscription import Subscription
from workers.folders import read_if_plain

_KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
_ACCESS_TOKEN = "CODEX_ACCESS_TOKEN"
_OF_SUBSCRIPTIONS = "https://chatgpt.com/backend-api/codex"


def subscription(settings: HarnessSettings) -> Subscription:
    return Subscription(_login(settings), ["tokens", "last_refresh", "auth_mode"], _renewed_at)


def find(settings: HarnessSettings, command: Sequence[str], shared: Subscription) -> Installation:
    env = finding.variables(settings, (*_KEYS, _ACCESS_TOKEN, *providers.VARIABLES))
    hidden = {*_KEYS}

    def routed(payer: str, provider: Provider) -> Installation:
        own = {name: v for name, v in providers.without_logins(env).items() if name not in hidden}
        return Installation(command, payer, env=own, keeps_state=False, providers=[provider])

    def by_key(key: str) -> Provider:
        return providers.openai(env | {"OPENAI_API_KEY": key})

    if named := _named_in(settings.args):
        hidden |= {named.get("env_key", ""), *named.get("env_http_headers", {}).values()}
        given = {**finding.environ.get(), **settings.env}
        return routed("billed by the provider in its `args`", _as_named(named, given))
    if name := next(filter(env.get, _KEYS), None):
        return routed(f"billed by use, through {name}", by_key(env[name]))
    url = env.get("OPENAI_BASE_URL", _OF_SUBSCRIPTIONS)
    own_login = Provider("openai", url, passes_login=True, takes_limit=False)
    if env.get(_ACCESS_TOKEN):
        return replace(routed(f"the subscription in {_ACCESS_TOKEN}", own_login), subscription=True)
    saved = lines.parse(read_if_plain(_login(settings).resolve()))
    if (key := saved.get("OPENAI_API_KEY")) and saved.get("auth_mode") != "chatgpt":
        return routed("billed by use, to the key that is signed in", by_key(str(key)))
    if not shared.keep_in_step():
        remedy = "run `codex -c cli_auth_credentials_store=file login`, or set OPENAI_API_KEY"
        raise HarnessError(f"codex is not signed in: {remedy}", "unavailable")
    found = routed("the subscription that is signed in", own_login)
    return replace(found, subscription=True, login_files=[shared.opened])


def _login(settings: HarnessSettings) -> Path:
    return Path(
        finding.own_folder(settings, "CODEX_HOME") or finding.home() / ".codex", "auth.json"
    )


def _renewed_at(saved: Table) -> object:
    return saved["last_refresh"] if saved["tokens"]["refresh_token"] else None


def _named_in(args: list[str]) -> Table | None:
    """A provider that the user has described with `-c`. Its calls go through the gateway too."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-c", "--config", action="append", default=[])
    config: Table = {"model_provider": "oss"} if "--oss" in args else {}
    for name, _, value in (one.partition("=") for one in parser.parse_known_args(args)[0].config):
        for spelled in (repr(value), value):  # Codex takes what is not TOML as text.
            with suppress(tomllib.TOMLDecodeError):
                config = project.merged(config, tomllib.loads(f"{name} = {spelled}"))
    if (name := config.get("model_provider", "openai")) == "openai":
        return None
    named: Table = config.get("model_providers", {}).get(name, {})
    if "base_url" not in named:
        why = f"codex's calls to the provider {name!r} could not be metered: set OPENAI_BASE_URL"
        raise HarnessError(f"{why} and OPENAI_API_KEY in place of those `args`", "unavailable")
    return named


def _as_named(named: Table, given: Mapping[str, str]) -> Provider:
    headers = dict(named.get("http_headers", {}))
    headers |= {
        h: given[name] for h, name in named.get("env_http_headers", {}).items() if name in given
    }
    headers |= providers.bearer(given.get(named.get("env_key", ""), ""))
    query = urlencode(named.get("query_params", {}))
    return Provider("openai", named["base_url"] + (query and f"?{query}"), headers)
