"""Sorts a provider's refusal: try later, take the harness out of service, or fail the attempt."""

import re

from wavelease.harness import HarnessError
from wavelease.text import cut

_STATUS = re.compile(r"(?:status|API Error):? \(?(\d{3})\b", re.IGNORECASE)
_NO_LOGIN = re.compile(
    r"authenticat|unauthori[sz]ed|not logged in|(log|sign) ?in again|api[ -]?key"
    r"|credit balance|\bbilling\b|quota exceeded",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"rate.?limit|usage limit|too many requests|overloaded|high demand|at capacity|server.error"
    r"|connection (failed|refused|error|reset)|stream disconnected|timed out",
    re.IGNORECASE,
)


def refusal(text: str, status: int | None = None, retry_after: float = 0) -> HarnessError:
    """Some CLIs give only words, so those are read too."""
    if status is None and (named := _STATUS.search(text)):
        status = int(named[1])
    words = cut(text.strip(), 2_000)
    if status in (408, 429) or (status or 0) >= 500:
        return HarnessError(words, "later", retry_after)
    if status in (401, 402, 403):
        return HarnessError(words, "unavailable")
    if status is None and _PASSING.search(text):
        return HarnessError(words, "later", retry_after)
    return HarnessError(words, "unavailable" if _NO_LOGIN.search(text) else "failed")
