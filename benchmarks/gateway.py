"""What the gateway adds to a call, and what it weighs, in a real worker under a budget."""

import json
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from statistics import median

from benchmarks import graphs, provider
from benchmarks.fleet import Fleet
from benchmarks.machine import fresh
from benchmarks.results import Result
from wavelease.local.ports import free_port, listening

_STREAMS, _TURNS = 50, 100
# Some 2 KB of source, as a tool would return it.
_OUTPUT = Path(provider.__file__).read_text()[:2_000]


def gateway(rounds: int) -> Iterator[Result]:
    with fresh() as machine:
        port, told = free_port(), machine.folder / "told"
        told.mkdir()
        argv = [sys.executable, provider.__file__, str(port)]
        machine.start("provider", argv, ready=partial(listening, port))
        variables = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}", "ANTHROPIC_API_KEY": "none"}
        fleet = Fleet(machine, 1, variables | {"WAVELEASE_WRITABLE": str(told)})
        fleet.run(graphs.chain(1))
        before = fleet.worker.process.memory_info().rss

        tell = f"cd {told}; echo ${{ANTHROPIC_BASE_URL##*:}} $ANTHROPIC_API_KEY > .a; mv .a a"
        task = {"alias": "a", "run": f"{tell}; exec sleep 600", "model_access": "anthropic"}
        fleet.submit([task], budget={"usd": 2_000})
        while not (told / "a").exists():
            time.sleep(0.1)
        own, key = (told / "a").read_text().split()

        with ThreadPoolExecutor(_STREAMS) as pool:
            body, peak = _conversation(_TURNS), 0
            streams = [pool.submit(_delays, int(own), key, body) for _ in range(_STREAMS)]
            while wait(streams, timeout=0.05).not_done:
                peak = max(peak, fleet.worker.process.memory_info().rss)
        delay = median(one for stream in streams for one in stream.result())

        direct, through = HTTPConnection("127.0.0.1", port), HTTPConnection("127.0.0.1", int(own))
        bars = {}
        for turns in (1, _TURNS, 4 * _TURNS):
            bodies = [_conversation(turns, call) for call in range(30 * rounds)]
            added = (
                _first_byte(through, key, one) - _first_byte(direct, key, one) for one in bodies
            )
            bars[f"A request of {len(bodies[0]) // 1000} KB"] = median(added) * 1000
    yield Result("Added to the first byte", max(bars.values()), "at most", 5, " ms", bars, "ms")
    yield Result(f"An event's way, among {_STREAMS} streams", delay * 1000, "at most", 5, " ms")
    yield Result(
        f"{_STREAMS} streams, with its start", (peak - before) / 2**20, "at most", 30, " MB"
    )


def _conversation(turns: int, call: int = 0) -> bytes:
    """Shaped as Claude Code's is."""
    tools = [{"name": f"tool{n}", "description": _OUTPUT} for n in range(20)]
    results = ({"type": "tool_result", "content": f"{n}{_OUTPUT}"} for n in range(turns))
    messages = [{"role": "user", "content": [one]} for one in (*results, {"text": f"Call {call}"})]
    asked = {"model": "claude-opus-5-5", "max_tokens": 128_000, "stream": True}
    return json.dumps(asked | {"tools": tools, "messages": messages}).encode()


def _call(connection: HTTPConnection, path: str, key: str, body: bytes) -> HTTPResponse:
    connection.request("POST", path, body, {"x-api-key": key})
    reply = connection.getresponse()
    assert reply.status == 200, reply.read()
    return reply


def _first_byte(connection: HTTPConnection, key: str, body: bytes) -> float:
    began = time.perf_counter()
    (reply := _call(connection, "/v1/messages", key, body)).read(1)
    took = time.perf_counter() - began
    assert b"message_stop" in reply.read()
    return took


def _delays(port: int, key: str, body: bytes) -> list[float]:
    """From the provider's sending of each event to its arrival."""
    reply = _call(HTTPConnection("127.0.0.1", port), "/v1/messages?slowly", key, body)
    delays = [time.monotonic() - json.loads(line[5:])["at"] for line in reply if b'"at"' in line]
    assert len(delays) == provider.WORDS
    return delays
