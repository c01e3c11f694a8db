"""Sorts a refusal by an agent's words, where the call did not pass the gateway."""

import re

from wavelease.base.text import cut
from wavelease.harness import HarnessError
from workers.agent.gateway.refusals import kind_of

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
    if status is None and (named := _STATUS.search(text)):
        status = int(named[1])
    words = cut(text.strip(), 2_000)
    if status is not None and (error := kind_of(status, words, retry_after)).kind != "failed":
        return error
    if status is None and _PASSING.search(text):
        return HarnessError(words, "later", retry_after)
    return HarnessError(words, "unavailable" if _NO_LOGIN.search(text) else "failed")
