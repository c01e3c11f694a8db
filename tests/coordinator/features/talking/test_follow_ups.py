import pytest

from coordinator.features.agents import conversations
from coordinator.features.runs import control
from coordinator.features.talking import telling
from tests.coordinator.features.talking.steps import land, said, tell
from tests.support.agents import engineer, reviewer
from tests.support.desk import WORKER, task
from wavelease import WaveleaseError
from wavelease.api.report import Finding, Verdict
from wavelease.api.wire import CloseRequest, PackedConversation

PASS = {"verdict": Verdict.PASS}
FAIL = {"verdict": Verdict.FAIL, "findings": [Finding(severity="P1", text="It is wrong.")]}


def write(desk, alias, content):
    attempt = desk.claim(alias)
    packed = PackedConversation(content=content)
    desk.do(conversations.put, attempt.attempt_id, packed, who=WORKER)
    desk.finish(attempt, changed=[alias])
    desk.land(attempt)


def conversation_of(desk, attempt):
    return desk.do(conversations.get, attempt.attempt_id, who=WORKER).content


def test_a_follow_up_reopens_the_run_in_the_same_conversation_and_is_checked_again(desk, repo):
    tests = task("t", [], ["r"], agent="tester")
    plan = (
        engineer("a", verify="make"),
        reviewer("r", "a"),
        tests,
        engineer("b"),
        reviewer("rb", "b"),
    )
    run = desk.submit(*plan, repo=repo)
    write(desk, "a", "first")
    land(desk, "b")
    for checker in ("r", "t", "rb"):
        desk.complete(checker, **PASS)
    for number in (1, 2):
        told, alias = tell(desk, run, "a"), f"a-follow-up-{number}"
        assert (told.alias, told.follows_up, desk.report(run).status) == (alias, True, "running")
        assert not tell(desk, run, "a", "And more.").follows_up
        attempt = land(desk, alias, "a")
        assert (attempt.continues, attempt.verify, attempt.brief.harness) == (
            True,
            "make",
            "claude",
        )
        assert desk.task(f"t-after-{alias}").blockers == [f"r-after-{alias}"]
        check = desk.claim(f"r-after-{alias}")
        assert [work.alias for work in check.context.checked_work][::number] == ["a", alias]
        assert len(check.context.checked_work[-1].messages) == 2
        desk.finish(check, **PASS)
        desk.complete(f"t-after-{alias}", **PASS)
    assert set(desk.statuses(run).values()) == {"done"}
    assert len(desk.statuses(run)) == len(plan) + 6
    assert conversation_of(desk, desk.claim(tell(desk, run, "a").alias)) == "first"


def test_a_message_during_a_landing_is_a_follow_up_for_which_the_dependents_wait(desk, repo):
    run = desk.submit(engineer("a"), reviewer("r", "a"), engineer("b", after=["a"]), repo=repo)
    desk.finish(attempt := desk.claim("a"), changed=["a"])
    alias = tell(desk, run, "a").alias
    desk.land(attempt)
    assert desk.statuses(run) == {"a": "done", "r": "pending", "b": "pending", alias: "queued"}
    land(desk, alias, "a")
    assert len(desk.claim("r").context.checked_work) == 2
    assert (desk.task("b").status, said(desk, alias)) == ("queued", [("Use tabs.", True)])


def test_a_follow_up_can_mend_what_a_check_has_failed(desk, repo):
    after = task("ship", after=["r"])
    run = desk.submit(engineer("a"), reviewer("r", "a"), after, repo=repo, fix=False)
    land(desk, "a")
    desk.complete("r", **FAIL)
    assert desk.report(run).status == "failed"
    land(desk, alias := tell(desk, run, "a").alias, "a")
    desk.complete(f"r-after-{alias}", **PASS)
    desk.do(telling.retry, run, None)
    land(desk, "ship")
    assert desk.report(run).status == "completed"


def overtake(desk, repo, **options):
    """Returns the run, and the aliases of a follow-up and of the check that settles `r`."""
    plan = engineer("a"), reviewer("r", "a"), task("ship", after=["r"])
    run = desk.submit(*plan, repo=repo, **options)
    land(desk, "a")
    stale = desk.claim("r")
    alias = tell(desk, run, "a").alias
    desk.finish(stale, **FAIL)
    desk.settle()
    return run, alias, f"r-after-{alias}"


@pytest.mark.parametrize("options", [{}, {"fix": False}])
@pytest.mark.parametrize("verdict", [PASS, FAIL])
def test_a_check_that_fails_during_a_follow_up_hands_its_findings_on_and_starts_no_fix(
    desk, repo, options, verdict
):
    run, alias, _ = overtake(desk, repo, **options)
    land(desk, alias, "a")
    assert set(desk.statuses(run)) == {"a", "r", "ship", alias, f"r-after-{alias}"}
    check = desk.claim(f"r-after-{alias}")
    assert [finding.text for finding in check.context.findings] == ["It is wrong."]
    desk.finish(check, **verdict)
    desk.settle()
    if verdict is FAIL and options:
        assert (desk.report(run).status, desk.task("r").status) == ("failed", "failed")
        return
    if verdict is FAIL:
        (fix,) = (name for name in desk.statuses(run) if name.startswith("fix-"))
        land(desk, fix, "a")
        desk.complete(f"r-after-{alias}-recheck-1", **PASS)
    land(desk, "ship")
    assert desk.report(run).status == "completed"


def test_two_overtaken_checks_hand_on_each_finding_once_and_the_gravest_first(desk, repo):
    run = desk.submit(engineer("a"), reviewer("r", "a"), repo=repo)
    land(desk, "a")
    oldest = desk.claim("r")
    land(desk, first := tell(desk, run, "a").alias, "a")
    older = desk.claim(f"r-after-{first}")
    second = tell(desk, run, "a").alias
    for check, own in (oldest, ("P2", "It is long.")), (older, ("P0", "It leaks.")):
        findings = [*FAIL["findings"], Finding(severity=own[0], text=own[1])]
        desk.finish(check, verdict=Verdict.FAIL, findings=findings)
    desk.settle()
    land(desk, second, "a")
    latest = desk.claim(f"r-after-{second}")
    shown = [finding.text for finding in latest.context.findings]
    assert shown == ["It leaks.", "It is wrong.", "It is long."]
    desk.finish(latest, **PASS)
    assert set(desk.statuses(run).values()) == {"done"}


def test_a_retry_does_not_repeat_a_check_that_has_handed_its_findings_on(desk, repo):
    run, alias, later = overtake(desk, repo, fix=False)
    desk.do(control.cancel, run)
    with pytest.raises(WaveleaseError, match=f"depends on '{later}'"):
        desk.do(telling.retry, run, "r")
    desk.do(telling.retry, run, None)
    land(desk, alias, "a")
    for verdict, status in ((FAIL, "failed"), (PASS, "done")):
        desk.settle()
        assert desk.task("r").status == "blocked"
        check = desk.claim(later)
        assert [finding.checker for finding in check.context.findings] == ["r"]
        desk.finish(check, **verdict)
        assert desk.task("r").status == status
        if verdict is FAIL:
            desk.do(telling.retry, run, None)
    land(desk, "ship")
    assert desk.report(run).status == "completed"


def test_a_second_follow_up_stands_for_all_that_the_first_did_not_mend(desk, repo):
    run, alias, later = overtake(desk, repo, fix=False)
    land(desk, alias, "a")
    desk.complete(later, **FAIL)
    land(desk, alias := tell(desk, run, "a").alias, "a")
    desk.complete(f"r-after-{alias}", **PASS)
    desk.do(telling.retry, run, None)
    land(desk, "ship")
    assert desk.report(run).status == "completed"


def test_a_follow_up_takes_the_place_of_the_question_about_more_fixes(desk, repo):
    run = desk.submit(engineer("a"), reviewer("r", "a"), repo=repo, max_extensions=1)
    land(desk, "a")
    desk.complete("r", **FAIL)
    desk.settle()
    land(desk, "fix-r-1", "a")
    desk.complete("r-recheck-1", **FAIL)
    desk.settle()
    assert desk.report(run).status == "paused"
    alias = tell(desk, run, "a").alias
    desk.settle()
    land(desk, alias, "a")
    desk.complete(f"r-after-{alias}", **PASS)
    assert set(desk.statuses(run).values()) == {"done"}


def test_a_checker_that_is_told_checks_again_and_can_start_a_fix(desk, repo):
    run = desk.submit(engineer("a"), reviewer("r", "a"), repo=repo)
    land(desk, "a")
    desk.complete("r", **PASS)
    check = desk.claim(alias := tell(desk, run, "r", "Look at the errors.").alias)
    assert [work.alias for work in check.context.checked_work] == ["a"]
    desk.finish(check, heard=[check.inbox.messages[0].message_id], **FAIL)
    desk.settle()
    assert desk.task(f"fix-{alias}-1").status == "queued"


@pytest.mark.parametrize(
    ("authors", "options", "goes_back"),
    [("a", {}, True), ("ab", {}, False), ("a", {"fix": {"agent": "scribe"}}, False)],
)
def test_a_fix_goes_back_to_the_one_conversation_that_wrote_the_work(
    desk, repo, authors, options, goes_back
):
    run = desk.submit(*map(engineer, authors), reviewer("r", *authors), repo=repo, **options)
    for alias in authors:
        write(desk, alias, "first")
    desk.complete("r", **FAIL)
    desk.settle()
    assert conversation_of(desk, desk.claim("fix-r-1")) == "first" * goes_back
    assert tell(desk, run, "a").alias == ("fix-r-1" if goes_back else "a-follow-up-1")


def test_a_closed_run_can_be_followed_up_and_a_cancelled_one_is_retried_first(desk):
    closed = desk.submit(engineer("a"), engineer("left"))
    cancelled = desk.submit(engineer("b"), engineer("other"))
    desk.complete("a")
    desk.complete("b")
    desk.do(control.close, closed, CloseRequest())
    desk.do(control.cancel, cancelled)
    with pytest.raises(WaveleaseError, match="Retry it first"):
        tell(desk, cancelled, "b")
    attempt = desk.claim(tell(desk, closed, "a").alias, run_id=closed)
    desk.finish(attempt, heard=[attempt.inbox.messages[0].message_id])
    assert desk.report(closed).status == "completed"


def test_a_follow_up_to_a_fix_is_checked_again(desk, repo):
    run = desk.submit(engineer("a"), engineer("b"), reviewer("r", "a", "b"), repo=repo)
    for alias in "ab":
        land(desk, alias)
    desk.complete("r", **FAIL)
    desk.settle()
    land(desk, "fix-r-1", "a")
    desk.complete("r-recheck-1", **PASS)
    land(desk, alias := tell(desk, run, "fix-r-1").alias, "a")
    assert alias in [work.alias for work in desk.claim(f"r-after-{alias}").context.checked_work]
