"""Answers a worker's call, with all of its slots' requests in it."""

import asyncio
from asyncio import create_task
from typing import Any

import structlog

from coordinator.access.principal import Capability, Principal
from coordinator.engine.attempts import claim, finish, heartbeat
from coordinator.engine.core.backend import Backend
from wavelease.api.exchange import Exchange, Exchanged, Refusal, require_our_protocol
from wavelease.errors import Code, WaveleaseError

log = structlog.get_logger()

# Requests in a slow scope keep the others waiting this long. With no others, they get `_LONGEST`.
_FOR_STRAGGLERS, _LONGEST = 1.0, 4.0


async def answer(backend: Backend, worker: Principal, sent: Exchange) -> Exchanged:
    worker.require(Capability.WORK)
    require_our_protocol(sent.protocol)
    claims = [create_task(claim.claim(backend, worker, one)) for one in sent.claims]
    beats = [create_task(heartbeat.heartbeat(backend, worker, *one)) for one in sent.heartbeats]
    finishes = [create_task(finish.finish(backend, worker, *one)) for one in sent.finishes]
    if everything := [*claims, *beats, *finishes]:
        await asyncio.wait(
            everything, timeout=_LONGEST - _FOR_STRAGGLERS, return_when="FIRST_COMPLETED"
        )
        await asyncio.wait(everything, timeout=_FOR_STRAGGLERS)
    return Exchanged.model_construct(
        claims=list(map(_reply, claims)),
        heartbeats=list(map(_reply, beats)),
        finishes=list(map(_reply, finishes)),
    )


def _reply(request: asyncio.Task[Any]) -> Any:
    """Each is safe to repeat, so one that is still at work is refused for now."""
    if request.cancel():
        return Refusal(code=Code.UNAVAILABLE, message="The coordinator is busy.")
    if isinstance(error := request.exception(), WaveleaseError):
        return Refusal(code=error.code, message=str(error))
    if error:
        log.error("a worker's request broke", exc_info=error)
        return Refusal(code=Code.INTERNAL, message="The coordinator failed; its log says why.")
    return request.result()
