"""Raising, answering and withdrawing decisions; questions, approvals and attempt caps."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from coordinator.access import tokens
from coordinator.features.runs import answers, control
from coordinator.features.status import inbox
from coordinator.features.talking import telling
from coordinator.views import board
from tests.support.desk import DIRECTOR, HUMAN, SERVICE, task
from wavelease import WaveleaseError
from wavelease.api.decisions import AnswerRequest, ClassRules, DecisionRequest, Question
from wavelease.api.wire import CloseRequest
from wavelease.cli.runs.deciding import describe

HOUR = 3600


def ask(desk, question="Which?", who=HUMAN, **fields):
    return desk.do(answers.ask, DecisionRequest(question=question, **fields), who=who)


def refusal(call, *args, **kwargs):
    with pytest.raises(WaveleaseError) as error:
        call(*args, **kwargs)
    return error.value


def exhaust(desk, alias):
    for number in (1, 2):
        desk.complete(alias, outcome="failed", error=f"boom {number}")


def test_a_decision_needs_no_run_and_records_who_answered_and_why(desk):
    raised = ask(desk, options=["a", "b"], who=SERVICE)
    assert desk.do(answers.acknowledge, raised.decision_id).status == "acknowledged"
    desk.answer("b", rationale="cheaper", who=DIRECTOR)
    closed = desk.do(inbox.get, raised.decision_id)
    assert (closed.status, closed.raised_by, closed.closed_by) == (
        "answered",
        "service:s",
        "director:d",
    )
    assert (closed.answer.option, closed.answer.rationale, closed.applied) == ("b", "cheaper", True)
    again = AnswerRequest(option="a")
    assert refusal(desk.do, answers.answer, raised.decision_id, again).code == "decision_closed"


@pytest.mark.every_variant
def test_a_key_raises_one_decision_until_that_is_answered(desk):
    with ThreadPoolExecutor(6) as pool:
        (first,) = set(pool.map(lambda _: ask(desk, dedupe_key="k").decision_id, range(6)))
    desk.answer(text="yes")
    assert ask(desk, dedupe_key="k").decision_id != first


def test_an_overdue_decision_shows_one_severity_higher_and_comes_first(desk):
    run = desk.submit(task("a"))
    ask(desk, "plain")
    ask(desk, "late", class_="deviation", run_id=run)
    desk.age(4 * HOUR - 60)
    assert not any(decision.overdue for decision in desk.decisions())
    desk.age(120)
    first = desk.decisions()[0]
    assert (first.question, first.severity, first.effective_severity) == ("late", "normal", "high")
    assert desk.history(run).count((None, "decision.overdue")) == 1


def test_a_custom_class_comes_from_the_settings(desk):
    assert "no class 'design'" in str(refusal(ask, desk, class_="design"))
    rules = ClassRules(answerers=["human"], severity="high", options=["ship", "hold"])
    custom = {"decision_classes": {"design": rules}}
    desk.backend.settings = desk.backend.settings.model_copy(update=custom)
    assert ask(desk, class_="design").severity == "high"
    error = refusal(desk.answer, "ship", who=DIRECTOR)
    assert (error.code, error.detail) == (
        "forbidden",
        {"scope": "principal_kind", "required": "human"},
    )


@pytest.mark.parametrize(
    "fields",
    [{"class_": "run-budget"}, {"class_": "approval", "answerers": ["director"]}, {"task": "a"}],
)
def test_a_caller_cannot_raise_what_is_not_its_to_raise(desk, fields):
    assert refusal(ask, desk, **fields).code == "invalid_request"


@pytest.mark.parametrize("fields", [{}, {"option": "c"}, {"option": "a", "amount": 1}])
def test_an_answer_that_does_not_fit_leaves_the_decision_open(desk, fields):
    ask(desk, options=["a", "b"])
    assert refusal(desk.answer, **fields).code == "invalid_request"
    assert len(desk.decisions()) == 1


def test_a_question_frees_the_lease_blocks_only_its_task_and_the_answer_reaches_it(desk):
    run = desk.submit(task("asker", ["x"], max_attempts=1), task("other", ["x"]))
    desk.complete("asker", outcome="asked", question=Question(question="Tabs?", options=["y", "n"]))
    desk.complete("other")
    assert (desk.report(run).status, desk.report(run).settled) == ("running", True)
    desk.answer("n", who=SERVICE)
    (given,) = desk.claim("asker").context.answers
    assert (given.question, given.answer, given.answered_by) == ("Tabs?", "n", "service:s")


def test_an_agent_may_ask_over_http_about_its_own_task_only(desk):
    desk.submit(task("a"), task("b"))
    attempt = desk.claim("a")
    agent = tokens.authenticate(desk.backend, attempt.token)
    assert refusal(ask, desk, who=agent, task="b").code == "invalid_request"
    ask(desk, who=agent)
    assert desk.finish(attempt).outcome == "asked"
    assert desk.task("a").status == "blocked"


def test_only_the_raiser_or_the_submitter_withdraws_and_the_task_goes_on(desk):
    run = desk.submit(task("a"))
    raised = ask(desk, run_id=run, task="a", who=SERVICE).decision_id
    assert desk.task("a").status == "blocked"
    assert refusal(desk.do, answers.withdraw, raised, who=DIRECTOR).code == "forbidden"
    desk.do(answers.withdraw, raised)
    desk.settle()
    assert desk.claim("a").context.answers[0].answer is None


def test_an_approval_is_for_a_human_and_a_manual_retry_needs_another(desk):
    run = desk.submit(
        task("first"), task("risky", after=["first"], approval=True), on_attempt_cap="fail"
    )
    assert desk.decisions() == []
    desk.complete("first")
    assert (desk.task("risky").status, desk.claim("risky")) == ("blocked", None)
    assert refusal(desk.answer, "approve", who=DIRECTOR).detail["required"] == "human"
    desk.answer("approve")
    exhaust(desk, "risky")
    desk.do(telling.retry, run, None)
    desk.answer("reject")
    assert (desk.report(run).status, len(desk.task("risky").attempts)) == ("failed", 2)


def test_an_approval_expires_whether_it_was_given_or_not(desk):
    desk.submit(task("risky", approval=True))
    (stale,) = desk.decisions()
    desk.age(24 * HOUR)
    approve = AnswerRequest(option="approve")
    assert refusal(desk.do, answers.answer, stale.decision_id, approve).code == "decision_closed"
    desk.answer("approve")
    desk.age(24 * HOUR)
    assert (desk.claim("risky"), len(desk.decisions())) == (None, 1)


def test_a_withdrawn_approval_does_not_let_the_task_start(desk):
    desk.submit(task("risky", approval=True))
    desk.do(answers.withdraw, desk.decisions()[0].decision_id)
    desk.settle()
    assert desk.task("risky").status == "failed"


def test_the_attempt_cap_pauses_the_run_shows_the_errors_and_allows_one_more(desk):
    run = desk.submit(task("bad"))
    exhaust(desk, "bad")
    assert (desk.claim("bad"), desk.report(run).settled) == (None, False)
    (decision,) = desk.decisions()
    assert [entry["error"] for entry in decision.context["errors"]] == ["boom 1", "boom 2"]
    assert "boom" not in desk.decisions(DIRECTOR)[0].model_dump_json()
    assert (desk.report(run).pause_reason, desk.report(run).settled) == ("attempt-cap", True)
    assert refusal(desk.do, control.resume, run).code == "invalid_run_state"
    assert refusal(desk.do, answers.withdraw, decision.decision_id).code == "invalid_run_state"

    desk.answer("allow_one", who=DIRECTOR)
    desk.complete("bad", outcome="failed")
    desk.answer("stop")
    assert (desk.report(run).status, desk.task("bad").status) == ("cancelled", "failed")


def test_a_run_stays_paused_until_every_reason_is_gone(desk):
    run = desk.submit(task("a"), task("b"))
    exhaust(desk, "a")
    exhaust(desk, "b")
    desk.do(control.pause, run)
    desk.answer("allow_one")
    assert desk.report(run).pause_reason == "attempt-cap"
    desk.answer("allow_one")
    assert desk.report(run).pause_reason == "manual"
    assert desk.do(control.resume, run).status == "running"


def test_park_holds_only_that_task(desk):
    run = desk.submit(task("bad"), task("good"), on_attempt_cap="park")
    exhaust(desk, "bad")
    (decision,) = desk.decisions()
    desk.complete("good")
    rollup = desk.do(board.rollup, run, who=DIRECTOR)
    assert (rollup.status, rollup.settled) == ("running", True)
    assert [(one.alias, one.decision_id) for one in rollup.blocked] == [
        ("bad", decision.decision_id)
    ]
    assert rollup.attempts == {"failed": 2, "succeeded": 1}


def test_skip_item_skips_implementers_downstream_and_checks_what_was_done(desk):
    run = desk.submit(
        task("bad"),
        task("good"),
        task("builds-on-both", after=["bad", "good"]),
        task("checks-both", after=["builds-on-both", "good"], agent="tester"),
        task("after-the-check", after=["checks-both"]),
        task("checks-bad", after=["bad"], agent="tester"),
        task("remembers", after=["checks-bad", "checks-both"], agent="memory"),
    )
    exhaust(desk, "bad")
    desk.answer("skip_item")
    for alias in ("good", "checks-both", "remembers"):
        desk.complete(alias)
    skipped = [alias for alias, status in desk.statuses(run).items() if status == "skipped"]
    assert skipped == ["bad", "builds-on-both", "after-the-check", "checks-bad"]
    assert desk.report(run).status == "completed"


def test_closing_is_refused_while_an_attempt_is_live_and_lists_open_decisions(desk):
    run = desk.submit(task("a"), task("b", approval=True))
    attempt, general = desk.claim("a"), ask(desk, run_id=run)
    desk.settle()
    assert refusal(desk.do, control.close, run, CloseRequest()).code == "invalid_run_state"
    desk.finish(attempt)
    closed = desk.do(control.close, run, CloseRequest())
    assert (closed.status, len(closed.open_decisions)) == ("completed", 2)
    assert [decision.decision_id for decision in desk.decisions()] == [general.decision_id]


def test_a_cap_that_is_met_again_counts_the_earlier_attempts_too(desk):
    desk.submit(task("a"))
    exhaust(desk, "a")
    desk.answer("allow_one")
    desk.complete("a", outcome="failed")
    assert "1 attempt failed, after 2 earlier attempts" in desk.decisions()[0].question


def test_a_decisions_command_pasted_into_a_shell_picks_and_runs_nothing(desk):
    raised = ask(desk, options=["yes", "$(echo ran)"])
    script = f'wavelease() {{ echo "$@"; }}; {raised.command}'
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == f"answer {raised.decision_id} yes $(echo ran)\n"


def test_an_approval_shows_every_line_that_will_run(desk):
    script = [f"step-{letter}" for letter in "abcdefghijklmnop"]
    desk.submit(task("a", run="\n".join(script), verify="make check", approval=True))
    shown = []
    describe(desk.decisions()[0], lambda text, _: shown.append(text))
    assert all(line in "".join(shown) for line in [*script, "make check"])


def test_skip_item_also_covers_what_a_retry_would_bring_back(desk):
    behind = task("both", after=["a", "b"]), task("check", after=["both"], agent="tester")
    run = desk.submit(task("a", approval=True), task("b"), *behind)
    desk.answer("reject")
    exhaust(desk, "b")
    desk.answer("skip_item")
    desk.do(telling.retry, run, None)
    desk.answer("approve")
    desk.complete("a")
    assert list(desk.statuses(run).values()) == ["done", "skipped", "skipped", "skipped"]
    assert desk.report(run).status == "completed"
