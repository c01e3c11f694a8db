"""The check that the benchmarks make of each run."""

import pytest

from benchmarks.fleet import checked_end
from tests.support.desk import task


def test_a_run_is_held_to_the_plan_and_not_to_its_own_report(desk):
    ran = [task("a"), task("b")]
    run = desk.submit(*ran)
    for alias in "ba":
        desk.complete(alias)
    report = desk.report(run)
    assert checked_end(report.model_dump(mode="json"), ran)
    with pytest.raises(AssertionError, match="b started before"):
        checked_end(report.model_dump(mode="json"), [task("a"), task("b", after="a")])
    with pytest.raises(AssertionError, match="exactly once"):
        checked_end(report.model_dump(mode="json"), [*ran, task("c")])
