"""Reads a provider from its usual variables, and gives an agent those variables for the gateway."""

from collections.abc import Mapping

from wavelease.harness import Provider, Route

KEYS = {"anthropic": ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"), "openai": ("OPENAI_API_KEY",)}
URLS = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}
CUSTOM_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_OPENAI_HEADERS = {"OPENAI_ORG_ID": "openai-organization", "OPENAI_PROJECT_ID": "openai-project"}
VARIABLES = (*KEYS["anthropic"], *KEYS["openai"], *URLS.values(), CUSTOM_HEADERS, *_OPENAI_HEADERS)
_SHORTEST_KEY = 12
# LiteLLM, which many agents use, reads these first.
_OTHER_URLS = {"anthropic": "ANTHROPIC_API_BASE", "openai": "OPENAI_API_BASE"}


def anthropic(env: Mapping[str, str]) -> Provider:
    lines = (line.partition(":") for line in env.get(CUSTOM_HEADERS, "").splitlines())
    headers = {name.strip().lower(): value.strip() for name, _, value in lines if value.strip()}
    if key := env.get("ANTHROPIC_API_KEY", "").strip():
        headers["x-api-key"] = key
    headers |= bearer(env.get("ANTHROPIC_AUTH_TOKEN", ""))
    return Provider("anthropic", env.get(URLS["anthropic"]) or "https://api.anthropic.com", headers)


def openai(env: Mapping[str, str]) -> Provider:
    headers = {header: env[name] for name, header in _OPENAI_HEADERS.items() if env.get(name)}
    headers |= bearer(env.get("OPENAI_API_KEY", ""))
    return Provider("openai", env.get(URLS["openai"]) or "https://api.openai.com/v1", headers)


def bearer(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key.strip()}"} if key.strip() else {}


def configured(env: Mapping[str, str]) -> dict[str, Provider]:
    """Each that has a key, or an address: a server of one's own may need no key."""
    found = {"anthropic": anthropic(env), "openai": openai(env)}
    return {api: one for api, one in found.items() if any(map(env.get, (*KEYS[api], URLS[api])))}


def without_logins(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in VARIABLES}


def variables(routes: Mapping[str, Route]) -> dict[str, str]:
    return {
        name: value
        for api, (url, key) in routes.items()
        for name, value in ((URLS[api], url), (_OTHER_URLS[api], url), (KEYS[api][-1], key))
    }


def keys_of(provider: Provider) -> list[str]:
    """Without a word such as `none`, which stands where a server needs no key."""
    logins = (v for name, v in provider.headers.items() if name.endswith(("key", "authorization")))
    keys = (login.removeprefix("Bearer ") for login in logins)
    return [key for key in keys if len(key) >= _SHORTEST_KEY]
