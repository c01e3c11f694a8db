"""Does work that arrives together in one go, so that a busier coordinator spends less on each."""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from wavelease.errors import Code, WaveleaseError

T = TypeVar("T")
R = TypeVar("R")

_LARGEST = 200
# By then its caller has given up, and sent it again.
_PATIENCE = 10.0

Work = Callable[[Sequence[T]], Sequence[R]]
"""One result for each item. If it raises, it must have had no effect."""


class _Waiter(NamedTuple):
    item: Any
    result: Future[Any]
    since: float


class Batches:
    """What comes under a key while that key's batch is at work makes its next batch."""

    def __init__(self, threads: int, pause: float = 0) -> None:
        """With a `pause` after each batch, they grow large before the processor is busy."""
        self._threads = ThreadPoolExecutor(threads)
        self._pause = pause
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, list[_Waiter]] = {}

    async def do(self, key: Hashable, work: Work[T, R], item: T) -> R:
        result = Future[R]()
        with self._lock:
            if key not in self._waiting:
                # Soon, and not now: the rest of its worker's call is about to arrive.
                asyncio.get_running_loop().call_soon(self._threads.submit, self._next, key, work)
            self._waiting.setdefault(key, []).append(_Waiter(item, result, time.monotonic()))
        return await asyncio.wrap_future(result)

    def is_behind(self, seconds: float) -> bool:
        with self._lock:
            oldest = (waiting[0].since for waiting in self._waiting.values() if waiting)
            return any(time.monotonic() - since > seconds for since in oldest)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _next(self, key: Hashable, work: Work[Any, Any]) -> None:
        with self._lock:
            taken, self._waiting[key] = self._waiting[key][:_LARGEST], self._waiting[key][_LARGEST:]
        if batch := [waiter for waiter in taken if _still_wanted(waiter)]:
            _settle(batch, work)
        if self._pause:
            time.sleep(self._pause)
        with self._lock:
            if self._waiting[key]:
                self._threads.submit(self._next, key, work)  # Behind other keys, which is fair.
            else:
                del self._waiting[key]


def _still_wanted(waiter: _Waiter) -> bool:
    if not waiter.result.set_running_or_notify_cancel():
        return False
    if time.monotonic() - waiter.since > _PATIENCE:
        waiter.result.set_exception(WaveleaseError(Code.UNAVAILABLE, "The coordinator is busy."))
    return not waiter.result.done()


def _settle(batch: list[_Waiter], work: Work[Any, Any]) -> None:
    try:
        results = work([waiter.item for waiter in batch])
    except Exception as error:  # noqa: BLE001  # Its callers get it.
        outage = isinstance(error, WaveleaseError) and error.transient
        for waiter in batch:
            if outage or len(batch) == 1:
                waiter.result.set_exception(error)
            else:
                _settle([waiter], work)  # One bad item must not fail the others.
    else:
        for waiter, result in zip(batch, results, strict=True):
            waiter.result.set_result(result)
