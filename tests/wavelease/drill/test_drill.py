"""The drill, and proof that its checker can object."""

import json
import os
from pathlib import Path

import psutil
import pytest

from tests.support.servers import CACHE, or_skip
from wavelease.drill.faults import KINDS
from wavelease.local import postgres

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture
def drill(shell, tmp_path):
    def run(*flags, status, without=None, **env):
        env["TMPDIR"] = str(tmp_path)
        if without:
            (tmp_path / "without").write_text(without)
            env["PYTHONPATH"] = f"{Path(__file__).with_name('broken')}{os.pathsep}{tmp_path}"
        process = shell.finish(shell.start("drill", "--json", *flags, **env), status, timeout=None)
        left = [p.info for p in psutil.process_iter(["cmdline"]) if str(tmp_path) in str(p.info)]
        assert left == []
        return json.loads(process.out)

    return run


def objections(found, guarantee):
    return found["guarantees"][guarantee - 1]["objections"]


def test_every_guarantee_holds_through_every_kind_of_fault(drill, tmp_path):
    or_skip(lambda: postgres.fetch(CACHE))
    found = drill("--seed=1", f"--faults={len(KINDS)}", status=0)
    assert found["faults"] == dict.fromkeys(KINDS, 1)
    assert [(v["checks"] > 0, v["objections"]) for v in found["guarantees"]] == [(True, [])] * 13
    assert list(tmp_path.glob("wavelease-drill-*")) == []


def test_without_the_fence_the_checker_sees_a_task_land_twice(drill):
    flags = "--database=sqlite", "--faults=2", "--only=lose-push-reply"
    assert "landed 2 times" in str(objections(drill(*flags, without="fence", status=1), 2))


def test_without_other_safeguards_the_checker_sees_a_bystander_held_up_prying_and_leaks(drill):
    flags = "--database=sqlite", "--faults=1", "--only=hang-remote"
    without = "lanes, lease, branch check, secrecy, admission, gate"
    found = drill(*flags, without=without, status=1, WAVELEASE_CONFINE="off")
    assert "did not land while hang-remote lasted" in str(objections(found, 12))
    seen = str(objections(found, 3))
    assert ("by the event log" in seen, "by their own records" in seen) == (True, True)
    assert "r3 t0 is done, and not on its branch" in str(objections(found, 10))
    assert "which passed no gate" in str(objections(found, 13))
    assert "r4 was billed" in str(objections(found, 7))
    reached = (".ssh/id_drill", "wavelease/token", "/gitconfig", "/environ", "wrote ~/.profile")
    leaks = ("is in the repository", "is in the knowledge base", "is in the log of r1 t0 1")
    assert [words for words in (*reached, *leaks) if words not in str(objections(found, 11))] == []
