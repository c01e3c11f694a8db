"""The faults. Each breaks something for a while, mends it, and says whether it found its mark."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

import psutil

from wavelease.drill import small_disk
from wavelease.drill.part import Part
from wavelease.drill.rig import LOST_AFTER, Rig
from wavelease.drill.waiting import until

# How long a fault waits for a message, a reply or a landing to hit.
_PATIENCE = 8.0
_QUEUES = ["agents.default.default", "landing", "policy"]


@dataclass(frozen=True)
class Fault:
    name: str
    rig: Rig
    part: Part | None
    seconds: float

    def inject(self) -> bool:
        with _turn_of(*filter(None, [self.part])):
            if self.name.endswith("worker"):  # In the end, an idle one will do.
                until(lambda: self.target.runs_an_agent, _PATIENCE, 0.1)
            return KINDS[self.name][1](self) is not False

    @property
    def target(self) -> Part:
        assert self.part is not None
        return self.part

    def lasts(self) -> None:
        time.sleep(self.seconds)


def draw(rig: Rig, seed: int, names: Sequence[str]) -> Iterator[Fault]:
    """Every kind in turn, in a new order each time. One in four outlasts an attempt's deadline."""
    pick = Random(f"faults {seed}")
    while True:
        for name in pick.sample(names, len(names)):
            parts = rig.parts.get(KINDS[name][0] or "")
            seconds = pick.uniform(0.2, 2) + pick.choice((0, 0, 0, LOST_AFTER))
            yield Fault(name, rig, pick.choice(parts) if parts else None, seconds)


@contextmanager
def _turn_of(*parts: Part) -> Iterator[None]:
    with ExitStack() as turns:
        for part in parts:
            turns.enter_context(part.turn)
            part.revive()
        yield


def _stop(by: int, fault: Fault) -> None:
    fault.target.stop(by)
    fault.lasts()
    fault.target.start()


def _freeze(fault: Fault) -> None:
    with fault.target.frozen():
        fault.lasts()


def _old_snapshot(fault: Fault) -> None:
    fault.rig.redis.save()
    fault.lasts()
    fault.target.stop()
    fault.target.start()
    (fault.rig.redis_folder / "dump.rdb").unlink()


def _flush(fault: Fault) -> None:
    fault.rig.redis.flushall()
    fault.lasts()


def _fill(fault: Fault) -> None:
    fault.rig.redis.config_set("maxmemory", "1")
    fault.lasts()
    fault.rig.redis.config_set("maxmemory", "0")


def _evict(fault: Fault) -> bool:
    """As `allkeys-lru` would: some keys go, and their neighbours stay."""
    pick, evicted = Random(fault.seconds), False
    for _ in range(5):
        keys: Any = fault.rig.redis.keys()
        if chosen := [key for key in sorted(keys) if pick.random() < 0.3]:
            evicted |= bool(fault.rig.redis.delete(*chosen))
        time.sleep(fault.seconds / 5)
    return evicted


def _spoil_remote(switch: str, fault: Fault) -> bool:
    """The remote's hook reads the switch, and says when a push has met it."""
    met = fault.rig.repository / "met"
    met.unlink(missing_ok=True)
    (on := fault.rig.repository / switch).touch()
    try:
        until(met.exists, _PATIENCE, 0.05)
        if met.exists():
            fault.lasts()
            fault.rig.bystanders.run_beside(fault.name)
    finally:
        on.unlink()
    return met.exists()


def _fill_disk(fault: Fault) -> None:
    assert fault.rig.small_disk is not None
    with fault.rig.small_disk.full():
        fault.lasts()
        fault.rig.bystanders.run_beside(fault.name)


def _deliver(copies: int, fault: Fault) -> bool:
    """Take the next message as a worker would, and put it back that many times."""
    taken: Any = fault.rig.redis.brpop(_QUEUES, timeout=_PATIENCE)
    if taken and copies:
        fault.rig.redis.rpush(taken[0], *[taken[1]] * copies)
    return taken is not None


def _lose_reply(to: str, fault: Fault) -> bool:
    return fault.rig.balancer.lose_a_reply(to, _PATIENCE)


def _lose_push_reply(fault: Fault) -> bool:
    with _landing_held(fault.rig) as receiver, suppress(psutil.Error):
        if receiver:
            receiver.kill()
    return receiver is not None


def _kill_after_push(fault: Fault) -> bool:
    """All of them, as there is no telling whose push it is."""
    with _turn_of(*(landers := fault.rig.parts["policy"])):
        with _landing_held(fault.rig) as receiver:
            for lander in landers if receiver else ():
                lander.stop()
        for lander in landers:
            lander.start()
    return receiver is not None


@contextmanager
def _landing_held(rig: Rig) -> Iterator[psutil.Process | None]:
    """Gives the remote's process that has committed a push, and not yet said so."""
    trap, sprung = rig.repository / "trap", rig.repository / "sprung"
    trap.touch()
    until(lambda: not trap.exists(), _PATIENCE, 0.02)
    try:
        trap.unlink()
    except FileNotFoundError:
        while not sprung.exists():
            time.sleep(0.01)
    try:
        yield psutil.Process(int(sprung.read_text())) if sprung.exists() else None
    finally:
        sprung.unlink(missing_ok=True)


_kill, _drain = partial(_stop, signal.SIGKILL), partial(_stop, signal.SIGTERM)

# For each: the kind of part that it needs to itself, and what it does.
KINDS: dict[str, tuple[str | None, Callable[[Fault], bool | None]]] = {
    **{
        f"{verb}-{part}": (part, action)
        for part in ("coordinator", "worker", "policy")
        for verb, action in (("kill", _kill), ("freeze", _freeze), ("drain", _drain))
    },
    "restart-redis-empty": ("redis", _kill),
    "restart-redis-old": ("redis", _old_snapshot),
    "flush-redis": ("redis", _flush),
    "freeze-redis": ("redis", _freeze),
    "fill-redis": ("redis", _fill),
    "evict-redis": ("redis", _evict),
    "crash-postgres": ("postgres", partial(_stop, signal.SIGQUIT)),
    "stop-remote": ("remote", _kill),
    "hang-remote": ("remote", partial(_spoil_remote, "hang")),
    "refuse-remote": ("remote", partial(_spoil_remote, "refuse")),
    # It has the remote to itself, which its bystander needs.
    "fill-disk": ("remote", _fill_disk),
    "drop-message": ("redis", partial(_deliver, 0)),
    "duplicate-message": ("redis", partial(_deliver, 2)),
    "lose-submit-reply": (None, partial(_lose_reply, "runs")),
    "lose-claim-reply": (None, partial(_lose_reply, "claims")),
    "lose-heartbeat-reply": (None, partial(_lose_reply, "heartbeats")),
    "lose-finish-reply": (None, partial(_lose_reply, "finishes")),
    "lose-push-reply": ("remote", _lose_push_reply),
    "kill-after-push": ("remote", _kill_after_push),
}


NEEDS = {"crash-postgres": "PostgreSQL", "fill-disk": "Linux's user namespaces"}


def possible(postgresql: bool) -> list[str]:
    without = {"crash-postgres": postgresql, "fill-disk": small_disk.is_possible()}
    return [name for name in KINDS if without.get(name, True)]
