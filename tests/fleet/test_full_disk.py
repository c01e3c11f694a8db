"""A worker whose disk is small: a memory file system that it alone sees."""

import subprocess

import pytest

from tests.support.desk import UNWATCHED, task
from tests.support.fleet import WAVELEASE, kill, outcomes
from tests.support.servers import bubblewrap

pytestmark = pytest.mark.slow


def test_the_attempt_that_fills_the_disk_is_stopped_and_no_other_is_charged(
    new_fleet, repo, gates, tmp_path
):
    fleet = new_fleet().start(slots=0)
    (home := tmp_path / "small").mkdir()
    box = [bubblewrap() / "bwrap", "--dev-bind", "/", "/", "--die-with-parent"]
    box += ["--size", "100000000", "--tmpfs", home]
    env = fleet.worker_environment(WAVELEASE_HOME=str(home), WAVELEASE_MIN_FREE_MB="20")
    worker = subprocess.Popen([*box, WAVELEASE, "worker", "--slots=2"], env=fleet.env | env)
    try:
        fill = "echo kept > notes; cat /dev/zero > junk; sleep 600"
        greedy = task("greedy", ["notes", "junk"], run=f"{gates.hold('g')}; {fill}", max_attempts=1)
        modest = task("modest", run=f"{gates.hold('m')}; echo x > modest", max_attempts=1)
        run = fleet.submit(greedy, modest, repo=repo, **UNWATCHED)
        gates.reached("m")
        gates.release("g")
        (attempt,) = fleet.reaches(run, "greedy", "failed").attempts
        gates.release("m")

        assert "filled the worker's disk" in attempt.error
        assert repo.files(attempt.saved_ref) == {"README", "notes"}
        assert outcomes(fleet.reaches(run, "modest", "done")) == ["succeeded"]
        assert fleet.run(task("next", run="echo x > next"), repo=repo).status == "completed"
    finally:
        kill(worker)
