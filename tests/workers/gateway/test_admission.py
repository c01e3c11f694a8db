"""A call goes only if its worst case fits."""

import copy
import json

import pytest

from tests.support.model_wire import Long, Say, limit_of
from wavelease.api.spending import Amount
from wavelease.base.money import MICRO
from wavelease.harness import Provider
from workers.agent.ending import Ending
from workers.agent.gateway.admission import FLOOR
from workers.agent.metering.prices import ModelCall, rates_of, usage_of

TOOLS = [{"type": "function", "name": "shell"}, {"type": "web_search"}]


def sent(model, number=-1):
    return json.loads(model.calls[number][2])


@pytest.mark.parametrize("budget", [{"tokens": 30_000}, {"usd": 0.15}], ids=str)
def test_calls_go_on_until_none_fits_and_never_pass_the_budget(caller, model, api, stream, budget):
    model.script("a", Long(Say("Done."), 1_000))
    one = caller(**budget)
    while (reply := one.call(api, stream)).is_success:
        pass
    used, ending = one.close(), one.stop.ending
    assert (reply.status_code, ending.outcome, used.tokens) == (402, "stopped", model.tokens)
    assert one.meter.room.covers(Amount())
    assert not one.meter.room.covers(ending.next_call.worst_case)
    assert ending.next_call.worst_case.tokens < 3_000


def test_a_reply_that_a_lowered_limit_has_cut_short_is_an_error(caller, model, api, stream):
    model.script("a", Long(Say("Half an answer"), 50_000))
    one = caller(tokens=10_000)
    text = one.call(api, stream).text
    assert "cut short to fit the budget" in text
    assert not any(end in text for end in ("message_stop", "incomplete", "length", "[DONE]"))
    assert one.close().tokens == model.tokens <= 10_000
    with pytest.raises(Ending, match="cut short") as ending:
        one.traffic.check()
    assert ending.value.next_call.output_tokens == 2 * limit_of(sent(model))


def test_a_call_that_was_cut_short_gets_twice_the_room_when_it_comes_again(caller, model):
    model.script("a", Long(Say("Done."), 20_000))
    one = caller(tokens=100_000)
    assert [one.call("chat/completions").status_code for _ in range(2)] == [502, 200]
    assert [limit_of(sent(model, number)) for number in (0, 1)] == [16_384, 32_768]
    one.close()
    one.traffic.check()


def test_a_reply_that_meets_the_agents_own_limit_is_passed_on(caller, model):
    model.script("a", Long(Say("Half an answer"), 500))
    reply = caller(tokens=10_000).call("messages", max_tokens=100)
    assert reply.json()["stop_reason"] == "max_tokens"


def test_thinking_stays_below_a_lowered_limit(caller, model):
    model.script("a", Say("Done."))
    caller(tokens=10_000).call("messages", thinking={"type": "enabled", "budget_tokens": 31_999})
    assert FLOOR <= sent(model)["thinking"]["budget_tokens"] < sent(model)["max_tokens"] < 10_000


def test_several_replies_to_one_call_share_what_is_left(caller, model):
    model.script("a", Say("Done."))
    caller(tokens=10_000).call("chat/completions", n=4, max_tokens=5_000)
    assert FLOOR <= sent(model)["max_tokens"] < 2_500


@pytest.mark.parametrize(("tokens", "status"), [(100_000, 402), (200_000, 200)])
def test_where_no_limit_is_taken_the_largest_reply_must_fit(caller, model, tokens, status):
    model.script("a", Say("Done."))
    provider = Provider("openai", model.url, {"x-api-key": min(model.keys)}, takes_limit=False)
    assert caller(tokens=tokens, provider=provider).call("responses").status_code == status
    assert not any("max_output_tokens" in body for _, _, body in model.calls)


@pytest.mark.parametrize(("tokens", "tools"), [(50_000, TOOLS[:1]), (500_000, TOOLS)])
def test_a_model_can_search_only_while_there_is_room_for_what_it_may_find(
    caller, model, tokens, tools
):
    model.script("a", Say("Done."))
    caller(tokens=tokens).call("responses", tools=TOOLS)
    assert sent(model)["tools"] == tools


def test_what_the_provider_has_counted_once_is_not_bounded_by_its_bytes_again(caller, model):
    model.script("a", Long(Say("Done."), 10_000))
    one = caller(tokens=100_000)
    assert all(one.call("messages", text="x" * 80_000).is_success for _ in range(8))
    assert one.call("messages", text="y" * 80_000).status_code == 402


@pytest.mark.parametrize("api", ["messages", "responses"])
@pytest.mark.parametrize(
    "large", [{"text": "x" * 80_000}, {"system": [{"type": "image", "url": "a"}]}], ids=len
)
def test_before_a_call_is_refused_for_its_input_the_provider_is_asked_to_count_that(
    caller, model, api, large
):
    model.script("a", Say("Done."))
    assert caller(tokens=10_000).call(api, **large).status_code == 402
    model.counts_input = True
    assert caller(tokens=10_000).call(api, **large).is_success


@pytest.mark.parametrize("name", ["claude-opus-5-6", "claude-sonnet-4-5", "gpt-5.5", "unheard-of"])
@pytest.mark.parametrize("size", [10, 199_000, 900_000])
@pytest.mark.parametrize("terms", [(), (("service_tier", "priority"), ("speed", "fast"))], ids=len)
def test_no_call_costs_more_than_its_worst_case(name, size, terms):
    rates = rates_of(ModelCall(name, input=size, long_cache_write=1, terms=terms), {}, 75)
    for kind in ({"input": size}, {"cache_write": size, "long_cache_write": size}):
        used = usage_of(ModelCall(name, output=5_000, terms=terms, **kind), {}, False)
        assert rates.cost(size, 5_000).covers(used.charge(75))


def test_a_model_that_is_newer_than_the_price_list_costs_what_its_nearest_relative_does():
    new, listed = (
        usage_of(ModelCall(name, output=MICRO), {}, False)
        for name in ("claude-haiku-99-1", "claude-haiku-5-5")
    )
    assert (new.micro_usd, new.estimated, listed.estimated) == (listed.micro_usd, True, False)


def test_only_the_same_call_makes_up_for_a_reply_that_was_cut_short(caller, model):
    model.script("a", Long(Say("Half"), 20_000), Say("Done."))
    one = caller(tokens=100_000)
    one.call("chat/completions", text="the first")
    assert one.call("chat/completions", text="another").is_success
    with pytest.raises(Ending, match="cut short"):
        copy.copy(one.traffic).check()
    one.stop.ending = None
    assert one.call("chat/completions", text="the first", max_tokens=500).is_success
    one.traffic.check()


def test_a_stored_conversation_is_counted_for_each_call(caller, model):
    model.script("a", Say("Done."))
    one, model.counts_input = caller(tokens=20_000), True
    assert all(one.call("responses", conversation="c").is_success for _ in range(2))
    assert [target.rpartition("/")[2] for target, _, _ in model.calls] == [
        "input_tokens",
        "responses",
    ] * 2


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("embeddings", {"input": "hi"}),
        ("completions/old", {"prompt": "hi", "max_tokens": 5}),
        ("chat/completions", {"messages": [], "max_tokens": -1}),
    ],
)
def test_a_small_call_fits_a_small_budget_whatever_its_api(caller, model, path, fields):
    one = caller(tokens=5_000)
    one.http.request(**one.to(path, json={"model": "any", **fields}))
    assert (len(model.calls), one.stop.ending) == (1, None)
