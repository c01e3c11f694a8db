"""Runs the drill: start, break while the fleet works, mend, let it finish, and judge."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
from pydantic import BaseModel

from wavelease.drill import faults
from wavelease.drill.checker import Verdict, judge
from wavelease.drill.evidence import Evidence, survivors
from wavelease.drill.rig import Rig
from wavelease.drill.waiting import until
from wavelease.drill.workload import KINDS_OF_RUN, Workload
from wavelease.settings import Settings

_AT_ONCE = 2
_TIME_TO_FINISH = 180.0
_TIME_TO_DIE = 15.0
# A fault that waits for a landing, say, finds none in a fleet that is stuck.
_MOST_MISSES = 20


class Findings(BaseModel):
    seed: int
    seconds: float
    faults: dict[str, int]
    runs: int
    commits: int
    attempts: dict[str, int]
    guarantees: list[Verdict]

    @property
    def held(self) -> bool:
        return not any(verdict.objections for verdict in self.guarantees)


def drill(
    folder: Path,
    seed: int,
    count: int,
    kinds: Sequence[str],
    postgresql: bool,
    say: Callable[[str], None],
) -> Findings:
    began = time.monotonic()
    # Its threads start parts, and a part ends with the thread that started it.
    with (
        ThreadPoolExecutor(_AT_ONCE) as pool,
        closing(Rig(folder, Settings.load(), postgresql, seed, "fill-disk" in kinds)) as rig,
    ):
        try:
            rig.start()
            workload = Workload(
                rig.client, seed, rig.remote_url, rig.repository, rig.records, rig.deliveries
            )
            with _busy(workload):
                injected = _inject(pool, faults.draw(rig, seed, kinds), count, say)
            say("All is mended. The fleet finishes its work ...")
            _finish(rig, workload)
            seen = Evidence(rig, workload, rig.client)
        finally:
            for process in survivors(rig.records):
                with suppress(psutil.Error):
                    process.kill()
    return Findings(
        seed=seed,
        seconds=round(time.monotonic() - began, 1),
        faults=dict(sorted(injected.items())),
        runs=len(seen.runs) + len(seen.delivered),
        commits=len(seen.commits),
        attempts=Counter(one.attempt.outcome or "live" for one in seen.tries),
        guarantees=judge(seen),
    )


@contextmanager
def _busy(workload: Workload) -> Iterator[None]:
    def tend() -> None:
        while not workload.enough.wait(0.2):
            workload.tend()

    (thread := threading.Thread(target=tend, daemon=True)).start()
    try:
        until(lambda: bool(workload.jobs), _TIME_TO_FINISH)
        yield
        # However soon the faults are over, each guarantee must have had work to be judged on.
        until(lambda: len(workload.jobs) >= KINDS_OF_RUN, _TIME_TO_FINISH)
    finally:
        workload.enough.set()
    thread.join()


def _inject(
    pool: ThreadPoolExecutor, drawn: Iterator[faults.Fault], count: int, say: Callable[[str], None]
) -> Counter[str]:
    """One that misses its mark is not counted, and is tried again."""
    injected, misses = Counter[str](), 0
    under_way: dict[Future[bool], faults.Fault] = {}
    while under_way or (injected.total() < count and misses < _MOST_MISSES):
        while len(under_way) < min(_AT_ONCE, count - injected.total()) and misses < _MOST_MISSES:
            fault = next(drawn)
            under_way[pool.submit(fault.inject)] = fault
        for ended in wait(under_way, return_when=FIRST_COMPLETED).done:
            fault, hit = under_way.pop(ended), ended.result()
            misses = 0 if hit else misses + 1
            if hit:
                injected[fault.name] += 1
                say(f"{injected.total()}/{count} {fault.name}")
            elif misses < _MOST_MISSES:
                under_way[pool.submit(fault.inject)] = fault
    return injected


def _finish(rig: Rig, workload: Workload) -> None:
    def ended() -> bool:
        for part in rig.all_parts:
            part.revive()
        return workload.tend()

    until(ended, _TIME_TO_FINISH)
    until(lambda: not survivors(rig.records), _TIME_TO_DIE)
    if rig.small_disk:
        rig.small_disk.show_mirrors()
