"""Taking in a long PDF, and finding links among many claims, on the Debian Policy Manual."""

import gzip
import io
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import httpx2
import psutil
import pypdfium2
from huggingface_hub import hf_hub_download

from benchmarks.fleet import Fleet
from benchmarks.machine import fresh
from benchmarks.results import Result, ratio
from wavelease import Client
from wavelease.settings import Settings

_POLICY = Path("/usr/share/doc/debian-policy")  # From the package of that name.
_CLAIMS = 10_000


def ingest(rounds: int) -> Iterator[Result]:
    """From the upload until its run is made. The memory is what the coordinator's part adds."""
    seconds, memory = defaultdict[int, list[float]](list), defaultdict[int, list[float]](list)
    with fresh() as machine:
        fleet = Fleet(machine, slots=1)
        client = fleet.client
        _take_in(client, "warm", b"Warm.")
        for turn, pages in product(range(rounds), (100, 1_000)):
            work = partial(_take_in, client, f"pdf-{turn}-{pages}", _pdf(pages, turn))
            took, at_rest, peak, _ = _watched(fleet, work)
            seconds[pages].append(took)
            memory[pages].append(peak - at_rest)
    for what, found, unit in ("Time", seconds, "s"), ("Memory", memory, "MB"):
        bars = {f"{pages:,} pages": median(figures) for pages, figures in found.items()}
        yield ratio(f"{what} to take in a PDF of 1,000 pages against 100", 12, bars, unit)


def candidates(_: int) -> Iterator[Result]:
    """Each claim quotes a line of the manual, as a PDF or as text. None has a vector yet."""
    model = Settings().embedding_model
    hf_hub_download(model, "onnx/model.onnx")
    folder = Path(hf_hub_download(model, "tokenizer.json")).parent
    with fresh() as machine:
        fleet = Fleet(machine, slots=1, embedding_model=folder)
        url, token = f"http://127.0.0.1:{fleet.port}", fleet.variables["WAVELEASE_TOKEN"]
        headers = {"authorization": f"Bearer {token}", "accept": "application/json"}
        call = partial(_call, httpx2.Client(base_url=url, headers=headers, timeout=900))
        stored, lines = set(), list[tuple[str, int, str]]()
        for kind in ("pdf", "txt"):
            _take_in(fleet.client, kind, _read(f"policy.{kind}.gz"))
            start = 0
            for line in call("read_source", graph=kind).split("\n"):
                lines += [(kind, start, line)] * (sum(map(str.isalpha, line)) > 30)
                start += len(line) + 1
        for kind, start, line in lines:
            quote = " ".join(line.split()[1:-1])  # A line may begin or end within a word.
            said = {"graph": kind, "title": line[:400], "quote": quote, "char_start": start}
            if len(stored) < _CLAIMS and any(map(str.isalpha, quote)):
                stored.add(json.loads(call("note", action="add", **said))["note_id"])
        took, at_rest, peak, reply = _watched(
            fleet, partial(call, "prep_connection_candidates", project="p")
        )
        again = _watched(fleet, partial(call, "prep_connection_candidates", project="p"))[0]
    stats = json.loads(reply)["stats"]
    assert stats["claims"] == _CLAIMS
    measure = f"{stats['candidates']:,} candidates among 10,000 claims, in {took:.0f} s"
    measure += f", and again in {again:.1f}"
    yield Result(
        measure, peak, "at most", 1_000, " MB", {"idle": at_rest, "at its peak": peak}, "MB"
    )


def _read(name: str) -> bytes:
    return gzip.decompress((_POLICY / name).read_bytes())


def _pdf(pages: int, first: int) -> bytes:
    manual, made = pypdfium2.PdfDocument(_read("policy.pdf.gz")), pypdfium2.PdfDocument.new()
    while left := pages - len(made):
        made.import_pages(manual, list(range(20 + first, 20 + first + min(left, 100))))
    made.save(content := io.BytesIO())
    return content.getvalue()


def _take_in(client: Client, name: str, content: bytes) -> None:
    source = {"name": name, "content_hash": client.store_document(content, name).content_hash}
    client.extract([source], "requirements", "p", dispatch="host")


def _call(http: httpx2.Client, tool: str, **arguments: object) -> str:
    asked = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    reply = http.post(
        "/mcp/extraction", json=asked | {"params": {"name": tool, "arguments": arguments}}
    )
    result = reply.raise_for_status().json()["result"]
    assert not result.get("isError"), result
    return str(result["content"][0]["text"])


def _watched(fleet: Fleet, work: Callable[[], Any]) -> tuple[float, float, float, Any]:
    """Seconds; the RSS of the coordinator and its programs, before and at most; and the result."""
    coordinator = psutil.Process(fleet.coordinator.process.pid)

    def megabytes() -> float:
        total = 0
        for one in (coordinator, *coordinator.children(recursive=True)):
            with suppress(psutil.Error):
                total += one.memory_info().rss
        return total / 1e6

    peak = at_rest = megabytes()
    with ThreadPoolExecutor(1) as pool:
        began, future = time.perf_counter(), pool.submit(work)
        while not future.done():
            peak = max(peak, megabytes())
            time.sleep(0.02)
    return time.perf_counter() - began, at_rest, peak, future.result()
