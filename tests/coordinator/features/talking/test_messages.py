import pytest

from coordinator.access import tokens
from coordinator.engine.attempts import heartbeat
from coordinator.features.runs import control
from coordinator.features.talking import messages, telling
from tests.coordinator.features.talking.steps import all_of, land, said, tell
from tests.support.agents import engineer, reviewer
from tests.support.desk import DIRECTOR, SERVICE, UNWATCHED, WORKER, task
from tests.support.fleet import outcomes
from wavelease import WaveleaseError
from wavelease.api.report import Verdict
from wavelease.api.talking import Heard
from wavelease.api.wire import Heartbeat


def beat(desk, attempt):
    return desk.do(heartbeat.heartbeat, attempt.attempt_id, Heartbeat(), who=WORKER)


def collect(desk, attempt, heard=(), by=None):
    agent = tokens.authenticate(desk.backend, (by or attempt).token)
    return desk.do(messages.collect, attempt.attempt_id, Heard(message_ids=heard), who=agent)


def test_a_message_waits_until_its_agent_has_been_given_it(desk):
    run = desk.submit(engineer("a"))
    attempt = desk.claim("a")
    assert beat(desk, attempt).told == 0
    tell(desk, run)
    assert (beat(desk, attempt).told, said(desk, "a")) == (1, [("Use tabs.", False)])
    (message,) = collect(desk, attempt).messages
    assert all(words in message.words for words in ("Use tabs.", "human:ada", message.message_id))
    collect(desk, attempt, [message.message_id])
    assert said(desk, "a") == [("Use tabs.", True)]
    desk.finish(attempt, heard=[message.message_id])
    assert desk.report(run).status == "completed"


def test_a_model_is_not_done_while_a_message_waits_and_is_not_charged_for_that(desk, repo):
    run = desk.submit(engineer("a", max_attempts=1), repo=repo)
    first = desk.claim("a")
    tell(desk, run)
    assert desk.finish(first, changed=["a"], reached_verify=True).outcome == "stopped"
    second = land(desk, "a")
    assert (second.saved_work is not None, second.verify_only) == (True, False)
    assert (desk.report(run).status, said(desk, "a")) == ("completed", [("Use tabs.", True)])


@pytest.mark.parametrize("end", ["lost", "stopped"])
def test_a_message_that_went_with_its_attempts_conversation_waits_again(desk, end):
    run = desk.submit(engineer("a"))
    tell(desk, run)
    collect(desk, attempt := desk.claim("a"), all_of(attempt))
    desk.age(60) if end == "lost" else desk.finish(attempt, "stopped", heard=[])
    assert (outcomes(desk.task("a")), said(desk, "a")) == ([end], [("Use tabs.", False)])


def test_a_command_has_its_messages_when_it_starts_and_one_that_it_missed_is_a_caveat(desk):
    run = desk.submit(task("a"))
    tell(desk, run, text="First.")
    (message,) = (attempt := desk.claim("a")).context.messages
    assert message.model_dump() == {"text": "First.", "by": "human:ada", "delivered": True}
    tell(desk, run, text="Second.", now=True)
    assert beat(desk, attempt).stop == "human:ada sent it a message"
    desk.finish(attempt, "stopped")
    attempt = desk.claim("a")
    tell(desk, run, text="Third.")
    desk.finish(attempt)
    (caveat,) = desk.report(run).caveats
    assert (caveat.kind, caveat.details) == ("unheard", ["Third."])


def test_the_text_of_an_answer_or_a_retry_is_a_message(desk):
    run = desk.submit(engineer("a", max_attempts=1))
    desk.complete("a", outcome="asked", question={"question": "Which?"})
    desk.answer(text="The first.")
    attempt = desk.claim("a")
    assert (attempt.inbox.messages, attempt.context.answers[0].text) == ([], "The first.")
    desk.finish(attempt, "failed")
    desk.answer("allow_one", text="Try the other.")
    desk.do(control.cancel, run)
    desk.do(telling.retry, run, None, "Slowly.")
    assert said(desk, "a") == [("The first.", True), ("Try the other.", False), ("Slowly.", False)]
    assert len(desk.claim("a").inbox.messages) == 2


def test_a_checker_is_shown_what_the_author_was_told(desk, repo):
    run = desk.submit(engineer("a"), reviewer("r", "a"), repo=repo)
    assert tell(desk, run).alias == "a"
    land(desk, "a")
    (work,) = (check := desk.claim("r")).context.checked_work
    assert [one.text for one in work.messages] == ["Use tabs."]
    desk.finish(check, verdict=Verdict.PASS)


def test_who_may_tell(desk):
    run = desk.submit(engineer("a"), engineer("b"), engineer("risky", approval=True))
    a, b = desk.claim("a"), desk.claim("b")
    for who in (tokens.authenticate(desk.backend, a.token), WORKER):
        with pytest.raises(WaveleaseError, match="lacks the capability 'steer'"):
            tell(desk, run, "a", who=who)
    with pytest.raises(WaveleaseError, match="lacks the capability"):
        collect(desk, a, by=b)
    with pytest.raises(WaveleaseError, match="Only a human token"):
        tell(desk, run, "risky", who=SERVICE)
    assert not tell(desk, run, "a", who=DIRECTOR).follows_up
    desk.finish(b)
    with pytest.raises(WaveleaseError, match="lacks the capability 'submit'"):
        tell(desk, run, "b", who=DIRECTOR)
    desk.answer("reject")
    with pytest.raises(WaveleaseError, match="Only a human token"):
        desk.do(telling.retry, run, "risky", "Drop the tables.", who=SERVICE)


def test_what_cannot_take_a_message_says_what_to_do_instead(desk):
    run = desk.submit(engineer("a", max_attempts=1), engineer("b"), **UNWATCHED)
    with pytest.raises(WaveleaseError, match="Name the task to tell: a, b"):
        tell(desk, run)
    desk.complete("a", outcome="failed")
    with pytest.raises(WaveleaseError, match=f"is failed.*wavelease retry {run} a -m"):
        tell(desk, run, "a")
    desk.complete("b")
    hosted = desk.submit(engineer("h"), dispatch="host")
    with pytest.raises(WaveleaseError, match="is hosted"):
        tell(desk, hosted)
    assert said(desk, "a") == []
