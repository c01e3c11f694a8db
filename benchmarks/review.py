"""How long the review page takes to open in Chromium, for a small change and a large one."""

import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.fleet import Fleet
from benchmarks.machine import fresh
from benchmarks.results import Result, ratio
from wavelease.git.git import Git

_WRITE = """for n in $(seq {count}); do mkdir -p src/$((n / 50))
  seq 40 | sed "s/.*/total_& = add(&, 'of file $n')/" > src/$((n / 50))/file_$n.py; done"""


def review(rounds: int) -> Iterator[Result]:
    """Until the first file's lines show. At the first time, the policy worker must read git."""
    seconds = defaultdict[tuple[str, int], list[float]](list)
    with fresh() as machine, sync_playwright() as playwright:
        (repo := machine.folder / "repo").mkdir()
        Git(repo)("init", "--quiet")
        Git(repo)(
            "-c", "user.name=b", "-c", "user.email=b@localhost", "commit", "--allow-empty", "-m."
        )
        fleet = Fleet(machine, local_repos=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=f"http://127.0.0.1:{fleet.port}")
        page.goto("/")
        page.get_by_label("Token").fill(fleet.variables["WAVELEASE_TOKEN"])
        page.keyboard.press("Enter")
        page.wait_for_url("/")
        for _, count in product(range(rounds), (20, 2_000)):
            task = {"alias": "a", "run": _WRITE.format(count=count), "writes": ["src"]}
            fleet.finish(run_id := fleet.submit([task], repo=str(repo)))
            for visit in ("the first time", "again"):
                page.goto("about:blank")
                began = time.perf_counter()
                page.goto(f"/runs/{run_id}/review")
                page.wait_for_function("() => document.querySelector('.line.added')?.offsetHeight")
                seconds[visit, count].append(time.perf_counter() - began)
            assert f"{count:,} files +{count * 40:,}" in page.locator("#about").inner_text()
    for visit in ("the first time", "again"):
        bars = {f"{count:,} files": median(seconds[visit, count]) * 1_000 for count in (20, 2_000)}
        yield ratio(f"A review of 2,000 files against 20, opened {visit}", 3, bars, "ms")
