"""A plan with inputs and `for_each`, as a run."""

import json

import pytest

from coordinator.features.talking import telling
from tests.support.desk import UNWATCHED, task
from wavelease import PlanError

LISTER = task("list", agent="explore", writes=[], max_attempts=1)
EACH = task("each", ["{{ item }}"], for_each={"result_of": "list"})
LAST = task("last", after=["each"])


def test_the_coordinator_expands_a_plan_and_each_attempt_gets_its_variables(desk, repo):
    repo.commit({"src/a.py": "", "src/b.py": ""})
    each = task("each", ["{{ item }}"], for_each={"files": "{{ inputs.folder }}/*.py"})
    inputs = {"folder": {"value": "src"}}
    run = desk.submit(each, LAST, repo=repo, inputs=inputs, run_id="in-{{ inputs.folder }}")
    queued = dict.fromkeys(("each:src/a.py", "each:src/b.py"), "queued")
    assert (run, desk.statuses(run)) == ("in-src", queued | {"last": "pending"})
    attempt = desk.claim("each:src/b.py")
    assert attempt.env == {"INPUT_FOLDER": "src", "WAVELEASE_ITEM": "src/b.py"}


def test_a_missing_input_leaves_no_run(desk):
    with pytest.raises(PlanError, match="'folder' is required"):
        desk.submit(task("a"), inputs={"folder": None})
    assert desk.published() == []


def test_a_result_fans_out_under_leases_and_what_follows_waits_for_all(desk):
    run = desk.submit(LISTER, EACH, LAST)
    desk.complete("list", result=json.dumps(["x", "x/y", "z"]))
    desk.settle()
    attempts = [desk.claim(f"each:{item}") for item in ("x", "x/y", "z")]
    assert attempts[1] is None
    for attempt in attempts[::2]:
        desk.finish(attempt)
    assert desk.statuses(run)["last"] == "pending"
    desk.complete("each:x/y")
    desk.complete("last")
    assert desk.report(run).status == "completed"


def test_an_empty_result_is_a_caveat(desk):
    run = desk.submit(LISTER, EACH)
    desk.complete("list", result="[]")
    desk.settle()
    report = desk.report(run)
    assert report.status == "completed"
    assert "each had nothing to do: the result of list is an empty list" in str(report.caveats)


@pytest.mark.parametrize(
    ("items", "words"),
    [(["../x"], "cannot stand in `writes`"), (list(range(49_998)), "limit is 50,000")],
)
@pytest.mark.one_database
def test_a_result_that_cannot_be_fanned_out_fails_the_run(desk, items, words):
    run = desk.submit(LISTER, EACH, LAST, **UNWATCHED)
    desk.complete("list", result=json.dumps(items))
    desk.settle()
    assert desk.statuses(run) == {"list": "done", "each": "failed", "last": "skipped"}
    assert words in "".join(event.message for event in desk.events(run))


def test_a_failed_item_is_retried_alone(desk):
    run = desk.submit(LISTER, EACH | {"max_attempts": 1}, LAST, **UNWATCHED)
    desk.complete("list", result='["x", "y"]')
    desk.settle()
    desk.complete("each:x")
    desk.finish(desk.claim("each:y"), "failed")
    desk.settle()
    assert (desk.report(run).status, desk.statuses(run)["last"]) == ("failed", "skipped")
    desk.do(telling.retry, run, None)
    desk.complete("each:y")
    desk.complete("last")
    assert (desk.report(run).status, len(desk.statuses(run))) == ("completed", 5)
