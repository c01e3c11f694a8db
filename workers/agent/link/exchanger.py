"""Sends the requests of all of a worker's slots together. It has no thread of its own."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from wavelease.api.exchange import MOST_REQUESTS, Exchange, Exchanged, Refusal
from wavelease.api.wire import PROTOCOL
from wavelease.errors import Code, WaveleaseError

Kind = Literal["claims", "heartbeats", "finishes"]
_KINDS: tuple[Kind, ...] = ("claims", "heartbeats", "finishes")
# After this long behind a slow call, a request goes in a call of its own.
_BEHIND_A_CALL = 0.1
# Characters of logs and results in one call, unless a single request has more.
_ROOM = 2_000_000


@dataclass(eq=False)
class _Request:
    kind: Kind
    body: Any
    size: int
    reply: Any = None
    wake: threading.Event = field(default_factory=threading.Event)


class Exchanger:
    """Whoever finds no call under way makes one, for all who wait."""

    def __init__(self, call: Callable[[Exchange], Exchanged]) -> None:
        self._call = call
        self._lock = threading.Lock()
        self._waiting: list[_Request] = []
        self._calls = 0

    def send(self, kind: Kind, body: object, size: int = 0, linger: float = 0) -> Any:
        """It waits up to `linger` seconds for others to go with it."""
        request = _Request(kind, body, size)
        with self._lock:
            self._waiting.append(request)
            if not self._calls and not linger:
                request.wake.set()
            patience = _BEHIND_A_CALL if self._calls else linger
        request.wake.wait(patience)
        if taken := self._take_with(request):
            try:
                self._exchange(taken)
            finally:
                self._hand_over(taken)
        while request.reply is None:
            request.wake.wait()
        if isinstance(request.reply, Refusal):
            raise WaveleaseError(request.reply.code, request.reply.message)
        return request.reply

    def _take_with(self, own: _Request) -> list[_Request]:
        """Nothing, if it has gone with another's call."""
        with self._lock:
            if own not in self._waiting:
                if own.reply is None:
                    own.wake.clear()
                return []
            taken, left, room = [own], [], _ROOM - own.size
            for other in self._waiting:
                if other is not own and other.size <= room and len(taken) < MOST_REQUESTS:
                    taken.append(other)
                    room -= other.size
                elif other is not own:
                    left.append(other)
            self._waiting, self._calls = left, self._calls + 1
            return taken

    def _exchange(self, taken: list[_Request]) -> None:
        by_kind = {kind: [one for one in taken if one.kind == kind] for kind in _KINDS}
        bodies: dict[str, Any] = {kind: [r.body for r in some] for kind, some in by_kind.items()}
        try:
            replies = self._call(Exchange.model_construct(protocol=PROTOCOL, **bodies))
        except WaveleaseError as error:
            for request in taken:
                if error.bad_input and len(taken) > 1:
                    self._exchange([request])  # One bad request must not fail the others.
                else:
                    request.reply = Refusal(code=error.code, message=str(error))
        else:
            for kind, some in by_kind.items():
                for request, reply in zip(some, getattr(replies, kind), strict=True):
                    request.reply = reply

    def _hand_over(self, taken: list[_Request]) -> None:
        with self._lock:
            self._calls -= 1
            for request in taken:
                request.reply = request.reply or Refusal(code=Code.INTERNAL, message="no reply")
            for request in (*taken, *self._waiting[:1]):
                request.wake.set()
