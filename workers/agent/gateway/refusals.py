"""Sorts a provider's refusal by its status and headers: try later, out of service, or failed."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from math import isfinite

from wavelease.base.text import headline
from wavelease.harness import HarnessError
from workers.agent.gateway.apis import Json

# A person can raise a spend limit at any time, so the date that it names is not waited for.
_AFTER_A_SPENT_QUOTA = 600.0
# These two come as a 400 or a 429, and only their code or their words tell them from others.
_SPENT_QUOTA = re.compile(r"(?i)usage.limit|spend(ing)?.(limit|cap)|regain access")
_NO_CREDIT = re.compile(r"(?i)credit balance|insufficient_quota|billing_(error|hard_limit)")
_STATUS_OF = {
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded", "slow_down"), 429),
    **dict.fromkeys(("overloaded_error", "api_error", "server_error", "server_is_overloaded"), 503),
    "authentication_error": 401,
}
_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


def of_reply(status: int, headers: Mapping[str, str], content: bytes) -> HarnessError:
    error: Json = {"message": content[:2_000].decode(errors="replace")}
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        error |= json.loads(content)["error"]
    return _sorted(status, error, _retry_after(headers, error))


def of_event(error: object) -> HarnessError:
    """One that came in mid-reply, and so has no status of its own."""
    fields = error if isinstance(error, dict) else {"message": error}
    kinds = (_STATUS_OF.get(str(fields.get(name))) for name in ("code", "type"))
    return _sorted(next(filter(None, kinds), 400), fields, _retry_after({}, fields))


def kind_of(status: int, words: str, retry_after: float) -> HarnessError:
    if status in (401, 402) or _NO_CREDIT.search(words):
        return HarnessError(words, "unavailable")
    if _SPENT_QUOTA.search(words):
        return HarnessError(words, "later", retry_after or _AFTER_A_SPENT_QUOTA)
    if status in (408, 429) or status >= 500:
        return HarnessError(words, "later", retry_after)
    # A key that may not use one model is good for others.
    is_bad_key = status == 403 and "model" not in words.lower()
    return HarnessError(words, "unavailable" if is_bad_key else "failed")


def _sorted(status: int, error: Json, retry_after: float) -> HarnessError:
    code = error.get("code") or error.get("type")
    said = headline(str(error.get("message")), 1_000) + (f" ({code})" if code else "")
    return kind_of(status, f"the provider refused with {status}: {said}", retry_after)


def _retry_after(headers: Mapping[str, str], error: Json) -> float:
    waits = [0.0]
    for name, value in (*headers.items(), *error.items()):
        with suppress(ValueError, TypeError, OverflowError):
            waits += filter(isfinite, _waits(name, str(value), headers))
    return max(waits)


def _waits(name: str, value: str, headers: Mapping[str, str]) -> Iterator[float]:
    """Each limit has its own time of reset. Only one that is used up counts."""
    now = time.time()
    if name == "retry-after" and value[:1].isalpha():
        yield parsedate_to_datetime(value).timestamp() - now
    elif name in ("retry-after", "resets_in_seconds"):
        yield float(value)
    elif name == "retry-after-ms":
        yield float(value) / 1000
    elif name == "resets_at":
        yield float(value) - now
    elif name == "anthropic-ratelimit-unified-reset":
        if headers.get("anthropic-ratelimit-unified-status") == "rejected":
            yield float(value) - now
    elif "reset" in name and headers.get(name.replace("reset", "remaining")) == "0":
        if name.startswith("anthropic-"):
            yield datetime.fromisoformat(value).timestamp() - now
        else:
            yield sum(
                float(n) * _UNITS[unit] for n, unit in re.findall(r"([\d.]+)(ms|[hms])", value)
            )
