"""What a worker weighs, and how soon the command line answers."""

import json
import os
import re
import signal
import subprocess
import time
import timeit
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import median

from benchmarks import graphs, release
from benchmarks.fleet import Fleet, moment
from benchmarks.machine import fresh
from benchmarks.results import Result
from wavelease.local.home import Home
from wavelease.local.programs import python

_SLOTS = 50


def memory(_: int) -> Iterator[Result]:
    """PSS of the worker and its guards, without the agents."""

    def megabytes() -> float:
        processes = [fleet.worker.process, *fleet.worker.process.children()]
        return sum(process.memory_full_info().pss for process in processes) / 2**20

    with fresh() as machine:
        fleet = Fleet(machine, slots=_SLOTS)
        fleet.run(graphs.chain(1))
        idle = megabytes()
        fleet.submit(
            [{"alias": f"t{n}", "run": "exec sleep 600", "writes": []} for n in range(_SLOTS)]
        )
        while len(fleet.worker.process.children(recursive=True)) < 2 * _SLOTS:
            time.sleep(0.5)
        each = (megabytes() - idle) / (_SLOTS - 1)  # One guard was there already.
    yield Result("An idle worker", idle, "at most", 100, " MB")
    yield Result("Each busy slot", each, "at most", 8, " MB")


def start_up(rounds: int) -> Iterator[Result]:
    """Each has a database already, from a first run that is not counted."""
    steps: dict[str, list[dict[str, float]]] = {name: [] for name in release.VERSIONS}
    with fresh() as machine:
        argv, env = python("wavelease", "--help"), machine.environment()
        helping = timeit.repeat(lambda: subprocess.check_output(argv, env=env), number=1, repeat=5)
        for _, name in product(range(rounds + 1), release.VERSIONS):
            env = release.VERSIONS[name]() | machine.environment(home=machine.folder / name)
            steps[name].append(_first_agent(machine.folder, env))
    bars = {
        f"{name}: {step}": median(one[step] for one in taken[1:])
        for name, taken in steps.items()
        for step in taken[0]
    }
    ours, theirs = (bars[f"{name}: agent"] for name in release.VERSIONS)
    yield Result("--help", median(helping), "at most", 0.3, " s")
    title = "From `run` on a stopped stack to the first agent"
    yield Result(title, ours / theirs, "at most", 0.5, "x", bars, "s")


def killed_worker(rounds: int) -> Iterator[Result]:
    with fresh() as machine:
        (starts := machine.folder / "agent" / "starts").parent.mkdir()
        starts.touch()
        command = f"date +%s.%N >> {starts}; [ $(wc -l < {starts}) -gt {rounds} ] || sleep 60"
        env, seconds = machine.environment(writable=starts.parent), []
        running = _run(machine.folder, command, env)
        for number in range(1, rounds + 1):
            while len(starts.read_text().split()) < number and running.poll() is None:
                time.sleep(0.05)
            time.sleep(3)  # For the rest of the stack to start.
            killed = time.time()
            os.kill(Home(machine.folder / "home").read_state().workers[0], signal.SIGKILL)
            while len(times := starts.read_text().split()) <= number:
                time.sleep(0.05)
            seconds.append(float(times[-1]) - killed)
        running.communicate()
    yield Result("A killed local worker's task starts again", median(seconds), "at most", 3, " s")


def _run(folder: Path, command: str, env: dict[str, str]) -> subprocess.Popen[bytes]:
    plan = folder / "plan.json"
    plan.write_text(json.dumps({"tasks": [{"alias": "a", "run": command, "writes": []}]}))
    argv = python("wavelease", "run", plan, "--json")
    return subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def _first_agent(folder: Path, env: dict[str, str]) -> dict[str, float]:
    """Seconds until each step is done. A part is up when its log says so."""
    logs = Path(env["WAVELEASE_HOME"], "logs")
    for log in logs.glob("*.log"):
        log.unlink()
    began, running = time.time(), _run(folder, "date +%s.%N", env)
    report = json.loads(running.communicate()[0])
    moments = {}
    for part in ("coordinator", "worker"):
        lines = (logs / f"{part}.log").read_text().splitlines()
        serving = next(line for line in lines if "serving" in line)
        moments[part] = moment(re.findall(r"\d{4}-\d\d-\d\dT[\d:.]+Z", serving)[0])
    moments["submitted"] = moment(report["created_at"])
    moments["agent"] = float(report["tasks"][0]["result"])
    return {step: at - began for step, at in moments.items()}
