"""Fix cycles, and extensions by hand."""

import pytest

from coordinator.features.runs import control, extensions
from coordinator.features.talking import telling
from coordinator.views import reports
from tests.coordinator.engine.test_decisions import refusal
from tests.support.desk import UNWATCHED, task
from wavelease.api.report import Finding
from wavelease.api.wire import ExtendRequest

FIX = {"fix": {"run": "mend"}}


def checker(alias, *after):
    return task(alias, after=after, agent="tester")


def judge(desk, alias, verdict, *findings):
    found = [Finding(severity=one[:2], text=one[3:]) for one in findings]
    desk.complete(alias, verdict=verdict, findings=found)
    desk.settle()


def test_one_fix_follows_all_checkers_and_then_all_of_them_run_again(desk):
    run = desk.submit(
        task("api", ["src/api"]),
        task("format", ["src/fmt"], after=["api"]),
        *(checker(name, "format") for name in ("review", "lint", "tests")),
        task("ship", after=["review"]),
        task("document", after=["tests"]),
        **FIX,
    )
    desk.complete("api")
    desk.complete("format")
    judge(desk, "review", "FAIL", "P2 naming", "P1 leak")
    judge(desk, "tests", "PASS")
    assert len(desk.report(run).tasks) == 7
    judge(desk, "lint", "CONCERN", "P0 injection", "P1 leak")
    assert [desk.task(name).status for name in ("ship", "document")] == ["pending"] * 2

    fix = desk.claim("fix-review-1")
    assert fix.context.task.writes == ["src/api", "src/fmt"]
    assert [finding.text for finding in fix.context.findings] == ["injection", "leak", "naming"]
    desk.finish(fix)
    judge(desk, "review-recheck-1", "PASS")
    judge(desk, "lint-recheck-1", "PASS")
    assert (desk.task("review").status, desk.task("ship").status) == ("done", "pending")
    judge(desk, "tests-recheck-1", "FAIL")
    desk.complete("fix-tests-2")
    for name in ("review", "lint", "tests"):
        judge(desk, f"{name}-recheck-2", "PASS")
    desk.complete("ship")
    desk.complete("document")
    assert (desk.report(run).status, desk.report(run).extensions.fix_cycles) == ("completed", 2)


def test_a_checker_behind_the_failed_one_is_not_waited_for_and_keeps_its_place(desk):
    run = desk.submit(task("work"), checker("first", "work"), checker("second", "first"), **FIX)
    desk.complete("work")
    judge(desk, "first", "FAIL")
    desk.complete("fix-first-1")
    judge(desk, "first-recheck-1", "FAIL")
    desk.complete("fix-first-2")
    judge(desk, "first-recheck-2", "PASS")
    judge(desk, "second", "FAIL")
    desk.complete("fix-second-3")
    assert desk.task("second-recheck-3").waiting_on == "waits for first-recheck-3"
    judge(desk, "first-recheck-3", "FAIL")
    desk.answer("force", rationale="nearly there")
    desk.complete("fix-first-4")
    judge(desk, "first-recheck-4", "PASS")
    judge(desk, "second-recheck-3", "PASS")
    assert desk.report(run).status == "completed"


def test_cycles_are_counted_for_each_piece_of_work(desk):
    tasks = task("a"), checker("ca", "a"), task("b", after=["ca"]), checker("cb", "b")
    desk.submit(*tasks, rigor="low", **FIX)
    desk.complete("a")
    judge(desk, "ca", "FAIL")
    desk.complete("fix-ca-1")
    judge(desk, "ca-recheck-1", "PASS")
    desk.complete("b")
    judge(desk, "cb", "FAIL")
    assert (desk.decisions(), desk.task("fix-cb-1").writes) == ([], ["b"])


def test_the_soft_cap_asks_force_needs_a_reason_and_the_ceiling_ends_it(desk):
    run = desk.submit(task("a"), checker("c", "a"), task("z", after=["c"]), rigor="low", **FIX)
    desk.complete("a")
    judge(desk, "c", "FAIL")
    for cycle in (1, 2, 3):
        desk.complete(f"fix-c-{cycle}")
        judge(desk, f"c-recheck-{cycle}", "FAIL", "P1 still wrong")
        assert desk.report(run).pause_reason == "extension-cap"
        if cycle < 3:
            assert "needs a rationale" in str(refusal(desk.answer, "force"))
            desk.answer("force", rationale=f"reason {cycle}")
    (decision,) = desk.decisions()
    assert [option.key for option in decision.options] == ["accept", "stop"]
    assert decision.context["findings"][0]["text"] == "still wrong"
    assert refusal(desk.answer, "force", rationale="please").code == "invalid_request"
    desk.answer("accept")
    desk.complete("z")
    report = desk.report(run)
    assert (report.status, report.extensions.force_reasons) == (
        "completed",
        ["reason 1", "reason 2"],
    )


@pytest.mark.parametrize("alias", [None, "fix-c-1"])
def test_a_fix_that_fails_for_good_fails_the_check_and_retry_revives_the_cycle(desk, alias):
    tasks = task("a"), checker("c", "a"), task("z", after=["c"])
    run = desk.submit(*tasks, max_attempts=1, **FIX, **UNWATCHED)
    desk.complete("a")
    judge(desk, "c", "FAIL")
    desk.complete("fix-c-1", outcome="failed")
    assert list(desk.statuses(run).values()) == ["done", "failed", "skipped", "failed", "skipped"]
    desk.do(telling.retry, run, alias)
    desk.complete("fix-c-1")
    judge(desk, "c-recheck-1", "PASS")
    desk.complete("z")
    assert desk.report(run).status == "completed"


def test_skipping_a_fix_leaves_the_findings_standing(desk):
    run = desk.submit(task("a"), checker("c", "a"), max_attempts=1, **FIX)
    desk.complete("a")
    judge(desk, "c", "FAIL")
    desk.complete("fix-c-1", outcome="failed")
    desk.answer("skip_item")
    assert (desk.report(run).status, desk.task("c").status) == ("failed", "failed")


def test_a_retry_after_a_skipped_fix_goes_on_with_the_same_work_and_all_its_checkers(desk):
    tasks = task("a"), checker("c", "a"), checker("t", "a"), checker("last", "c")
    run = desk.submit(*tasks, max_attempts=1, **FIX)
    desk.complete("a")
    judge(desk, "t", "PASS")
    judge(desk, "c", "FAIL")
    desk.complete("fix-c-1", outcome="failed")
    desk.answer("skip_item")
    desk.do(telling.retry, run, None)
    judge(desk, "c", "PASS")
    judge(desk, "last", "FAIL")
    added = ["fix-last-2", "c-recheck-2", "t-recheck-2", "last-recheck-2"]
    assert list(desk.statuses(run))[-4:] == added


def test_a_sibling_that_fails_for_good_does_not_hold_up_the_fix(desk):
    tasks = task("a"), checker("c", "a"), checker("broken", "a")
    desk.submit(*tasks, max_attempts=1, **FIX, **UNWATCHED)
    desk.complete("a")
    judge(desk, "c", "FAIL")
    desk.complete("broken", outcome="failed")
    desk.settle()
    assert desk.task("fix-c-1").status == "queued"


def test_a_dependent_that_is_retried_in_mid_cycle_waits_for_the_recheck(desk):
    checks = task("a"), checker("c", "a"), checker("t", "a")
    behind = task("refused", after=["t"], approval=True), task("skipped", after=["t", "b"])
    run = desk.submit(*checks, task("b"), *behind, max_attempts=1, **FIX, **UNWATCHED)
    desk.complete("a")
    desk.complete("b", outcome="failed")
    judge(desk, "t", "PASS")
    desk.answer("reject")
    judge(desk, "c", "FAIL")
    desk.do(telling.retry, run, None)
    desk.complete("b")
    for alias in ("refused", "skipped"):
        assert desk.task(alias).waiting_on == "waits for c-recheck-1, t-recheck-1"


def extend(desk, run, *tasks, **fields):
    return desk.do(extensions.extend, run, ExtendRequest(tasks=tasks, **fields))


def test_an_extension_follows_tasks_that_have_ended_even_by_failing(desk):
    run = desk.submit(task("a"), task("b"), max_attempts=1, **UNWATCHED)
    extend(desk, run, task("mend"), task("then", after=["mend", "b"]), after=["a", "b"])
    desk.complete("b", result="fine")
    assert desk.task("mend").waiting_on == "waits for a"
    desk.complete("a", outcome="failed")
    outputs = desk.claim("mend").context.predecessor_outputs
    assert [(one.status, one.result) for one in outputs] == [("failed", None), ("done", "fine")]
    assert desk.task("then").wave == 2


def test_extensions_by_hand_stop_at_the_soft_cap_and_the_ceiling(desk):
    run = desk.submit(task("a"), max_extensions=1)
    assert len(extend(desk, run, task("b")).new_task_ids) == 1
    assert extend(desk, run, task("c")).soft_cap_reached
    assert "needs a reason" in str(refusal(extend, desk, run, task("c"), force=True))
    for name in "cd":
        extended = extend(desk, run, task(name), force=True, reason="asked for")
    assert (extended.extensions_used, extended.forced_extensions) == (3, 2)
    error = refusal(extend, desk, run, task("e"), force=True, reason="more")
    assert (error.code, len(desk.do(reports.report, run).tasks)) == ("extension_ceiling", 4)


@pytest.mark.parametrize("new", [task("a"), task("b", after=["nope"]), checker("lonely")])
def test_an_extension_obeys_the_rules_of_a_plan(desk, new):
    run = desk.submit(task("a"))
    assert refusal(extend, desk, run, new).code == "invalid_plan"
    assert desk.report(run).extensions.extensions_used == 0


def test_a_checker_added_behind_a_blocked_one_does_not_hold_up_the_next_cycle(desk):
    run = desk.submit(task("a"), checker("c", "a"), checker("t", "a"), **FIX)
    desk.complete("a")
    judge(desk, "t", "PASS")
    judge(desk, "c", "FAIL")
    extend(desk, run, checker("late", "c"))
    desk.complete("fix-c-1")
    judge(desk, "t-recheck-1", "PASS")
    judge(desk, "c-recheck-1", "FAIL")
    desk.complete("fix-c-2")
    judge(desk, "c-recheck-2", "PASS")
    assert desk.task("late").waiting_on == "waits for t-recheck-2"


def test_an_extension_can_follow_a_task_that_stays_cancelled(desk):
    run = desk.submit(task("a"), task("b"))
    desk.do(control.cancel, run)
    desk.do(telling.retry, run, "a")
    extend(desk, run, task("mend"), after=["b"])
    assert desk.task("mend").status == "queued"


def test_an_extension_that_follows_a_checker_runs_even_if_its_fix_fails(desk):
    run = desk.submit(task("a"), checker("c", "a"), max_attempts=1, **FIX, **UNWATCHED)
    extend(desk, run, task("tidy"), after=["c"])
    desk.complete("a")
    judge(desk, "c", "FAIL")
    assert desk.task("tidy").waiting_on == "waits for c-recheck-1"
    desk.complete("fix-c-1", outcome="failed")
    assert desk.task("tidy").status == "queued"
