"""A thousand working attempts on one coordinator. The benchmark plays their twenty workers."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count
from statistics import median
from threading import Event

from benchmarks import graphs
from benchmarks.fleet import Fields, Fleet, checked_end, tasks_of
from benchmarks.machine import fresh
from benchmarks.results import Result
from wavelease.api.wire import PROTOCOL

_WORKERS, _SLOTS, _SECONDS = 20, 50, 300
_ATTEMPTS = _WORKERS * _SLOTS
_USAGE_EVERY, _TOKENS = 5, 1_000
_SMALL_RUNS = 10
_PATIENCE = 30


class _Agent:
    """It prints a line a second. As on a real worker, what was not heard is sent again."""

    def __init__(self, alias: str, attempt_id: str) -> None:
        self.alias, self.attempt_id = alias, attempt_id
        self.log, self.tokens = "", 0
        self._log_heard = self._tokens_heard = 0

    def work(self, second: int) -> None:
        self.log += f"{self.alias} line {second}: {'.' * 60}\n"
        self.tokens += _TOKENS if second % _USAGE_EVERY == 0 else 0

    def news(self) -> Fields | None:
        usage = {"tokens": self.tokens, "micro_usd": self.tokens}
        news: Fields = {"usage": usage} if self.tokens > self._tokens_heard else {}
        if text := self.log[self._log_heard :]:
            news |= {"log_offset": self._log_heard, "log": text}
        return news or None

    def heard(self) -> None:
        self._log_heard, self._tokens_heard = len(self.log), self.tokens


def crowd(_: int) -> Iterator[Result]:
    tasks = [
        {"alias": f"t{n}", "run": "true", "writes": [f"p{n}"], "queue": "crowd"}
        for n in range(_ATTEMPTS)
    ]
    over, crews = Event(), [list[_Agent]() for _ in range(_WORKERS)]
    with fresh() as machine, ThreadPoolExecutor(_WORKERS) as pool:
        fleet = Fleet(machine, rate_limit=10_000)
        run_id, times = fleet.submit(tasks, workspace="shop", budget={"usd": 100_000}), []
        try:
            workers = [
                pool.submit(_be_a_worker, fleet, n, crew, over) for n, crew in enumerate(crews)
            ]
            for number, task in enumerate(fleet.client.status(run_id).tasks):
                agent = _Agent(task.alias, fleet.claim(task.task_id).attempt_id)
                crews[number % _WORKERS].append(agent)
            began, before = time.monotonic(), sum(fleet.coordinator.process.cpu_times()[:2])
            for _ in range(_SMALL_RUNS):
                time.sleep(_SECONDS / _SMALL_RUNS)
                times.append(_small_run(fleet))
            used = sum(fleet.coordinator.process.cpu_times()[:2]) - before
            cores = used / (time.monotonic() - began)
        finally:
            over.set()
        for worker in workers:
            worker.result()
        report, agents = fleet.client.status(run_id), [one for crew in crews for one in crew]
        lost = sum(task.status != "running" or len(task.attempts) > 1 for task in report.tasks)
        cut = sum(fleet.client.log(run_id, one.alias).text != one.log for one in agents)
        unbooked = abs(sum(one.tokens for one in agents) - report.spend.tokens)
    lines = {"lines": float(sum(one.log.count("\n") for one in agents))}
    yield Result(
        "1,000 working attempts for 5 minutes, the coordinator", cores, "at most", 1, " cores"
    )
    yield Result("Attempts wrongly lost", lost, "at most", 0, "")
    yield Result("Logs that are not whole", cut, "at most", 0, "", lines)
    yield Result("Tokens not booked", unbooked, "at most", 0, "")
    bars = {"median": median(times), "slowest": max(times)}
    yield Result(
        "A run of 3 tasks beside them, the slowest of 10", max(times), "at most", 2, " s", bars, "s"
    )


def _small_run(fleet: Fleet) -> float:
    tasks, began = tasks_of(graphs.chain(3)), time.time()
    try:
        return checked_end(fleet.finish(fleet.submit(tasks), _PATIENCE), tasks) - began
    except TimeoutError:
        return time.time() - began


def _be_a_worker(fleet: Fleet, number: int, crew: list[_Agent], over: Event) -> None:
    """It calls twice a second, as a real one does. Its agents print whether it is heard or not."""
    began, ticks = time.monotonic() + number / _WORKERS / 2, 0
    with closing(HTTPConnection("127.0.0.1", fleet.port, timeout=5)) as connection:
        while not over.wait(max(began + ticks / 2 - time.monotonic(), 0)):
            while began + ticks / 2 <= time.monotonic():
                for second, agent in zip(count(ticks // 2), crew[ticks % 2 :: 2]):
                    agent.work(second)
                ticks += 1
            _exchange(connection, fleet.worker_token, crew)
        _exchange(connection, fleet.worker_token, crew)


def _exchange(connection: HTTPConnection, token: str, crew: list[_Agent]) -> None:
    """With the lightest client, as the workers' own work would not be on this machine."""
    speaking = {agent: news for agent in list(crew) if (news := agent.news())}
    beats = [(agent.attempt_id, news) for agent, news in speaking.items()]
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    with suppress(OSError, HTTPException):
        body = json.dumps({"protocol": PROTOCOL, "heartbeats": beats})
        connection.request("POST", "/api/v1/exchange", body, headers)
        replies = json.load(connection.getresponse()).get("heartbeats", [])
        for agent, reply in zip(speaking, replies, strict=False):
            if "code" not in reply:
                agent.heard()
        return
    connection.close()
