"""A task moves to another harness or model while its own cools down."""

from datetime import timedelta

import pytest
from sqlalchemy import select

from coordinator.store.tables import Attempt
from tests.support.agents import engineer
from wavelease import PlanError
from wavelease.api.report import HarnessReport

OTHERS = [{"model": "small"}, {"harness": "codex", "model": "gpt"}]


def harnesses(**problems):
    return [
        HarnessReport(
            name=name, default=name == "claude", problem=problem, payer="", subscription=False
        )
        for name, problem in ({"claude": None, "codex": None} | problems).items()
    ]


@pytest.fixture(autouse=True)
def _two_harnesses(desk):
    desk.announce(harnesses=harnesses())


def start(desk, alias):
    """A move takes a claim of its own."""
    for _ in range(2):
        desk.age(0)
        if attempt := desk.claim(alias):
            return attempt
    return None


def refuse(desk, alias, seconds=0, **fields):
    attempt = start(desk, alias)
    desk.finish(attempt, "deferred", retry_after=seconds, **fields)
    return attempt.harness, attempt.brief.model


def test_each_is_tried_in_order_with_the_saved_work(desk, repo):
    desk.submit(engineer("a", fallback=OTHERS, max_attempts=1), repo=repo)
    assert refuse(desk, "a", 3600, changed=["a"]) == ("claude", None)
    assert refuse(desk, "a", 3600) == ("claude", "small")
    last = start(desk, "a")
    assert (last.harness, last.brief.model, bool(last.saved_work)) == ("codex", "gpt", True)


def test_a_task_that_has_not_begun_starts_on_its_agents_fallback_and_one_with_none_waits(desk):
    own = {"engineer": {"fallback": OTHERS[1:]}}
    run = desk.submit(engineer("a"), engineer("b"), engineer("c", fallback=[]), agents=own)
    refuse(desk, "a", 3600)
    assert (start(desk, "b").harness, start(desk, "c")) == ("codex", None)
    assert "claude cools down" in desk.task("c").waiting_on
    assert "moves to codex (gpt)" in [event.message for event in desk.events(run)]


def test_a_task_does_not_flap_between_two_that_keep_refusing(desk):
    desk.submit(engineer("a", fallback=OTHERS[1:]))
    tried = []
    for _ in range(4):
        tried.append(refuse(desk, "a")[0])
        desk.age(30)
    assert tried == ["claude", "codex", "codex", "codex"]


def test_a_task_stays_where_it_works_and_goes_back_when_that_cools_down_for_long(desk):
    desk.submit(engineer("a", fallback=OTHERS[1:]))
    refuse(desk, "a")
    desk.finish(start(desk, "a"), "failed")
    desk.age(5)
    assert (refuse(desk, "a", 20_000)[0], start(desk, "a")) == ("codex", None)
    with desk.backend.database.write() as session:
        for attempt in session.scalars(select(Attempt)):
            attempt.ended_at -= timedelta(seconds=601)
    desk.age(601)
    assert start(desk, "a").harness == "claude"


def test_a_task_leaves_a_harness_that_is_out_of_service_for_one_that_is_not(desk):
    desk.submit(engineer("a", harness="claude", fallback=OTHERS))
    desk.announce(harnesses=harnesses(claude="it has no credit"))
    desk.age(0)
    desk.age(0)
    assert desk.published("agents.default.default+codex") == ["a"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"fallback": [{}]}, "give a `harness`, a `model` or both"),
        ({"fallback": OTHERS, "run": "true"}, "not for a command"),
        ({"model_access": "openai"}, "is for a command to `run`"),
    ],
)
def test_a_field_that_cannot_apply_is_refused(desk, fields, words):
    with pytest.raises(PlanError, match=words):
        desk.submit(engineer("a", **fields))


def test_a_model_alone_stays_with_the_harness_on_which_the_task_began(desk):
    desk.submit(engineer("a", fallback=OTHERS))
    attempt = start(desk, "a")
    (_, codex) = harnesses()
    desk.announce(harnesses=[codex.model_copy(update={"default": True})])
    desk.finish(attempt, "deferred")
    assert refuse(desk, "a") == ("codex", "gpt")
