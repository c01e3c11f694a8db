"""What is booked for each kind of reply."""

import itertools
import json
import socket
import threading
import time
from email.utils import formatdate

import pytest

from tests.support.model_wire import Raw, Refuse, Say
from tests.support.scripted_model import OF_COMMANDS
from tests.support.waiting import until
from tests.workers.gateway.caller import request
from wavelease.harness import Provider
from workers.agent.gateway import refusals
from workers.agent.gateway.exchange import Exchange

START = {"type": "message_start", "message": {"usage": {"input_tokens": 70, "output_tokens": 1}}}
WORD = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "word"}}


def events(*some):
    return [f"data: {json.dumps(one)}\n\n".encode() for one in some]


def test_each_api_is_booked_by_model_with_input_cache_and_output_apart(caller, model, api, stream):
    model.script("a", Say("Done."))
    one = caller(usd=100)
    replies = [one.call(api, stream) for _ in range(2)]
    used, (fresh, cached, output) = one.close(), map(sum, zip(*model.sent, strict=True))
    assert [(r.status_code, "Done." in r.text) for r in replies] == [(200, True)] * 2
    assert (used.tokens, used.estimated) == (model.tokens, False)
    assert [dict(row) for row in used.models] == [
        {
            "model": OF_COMMANDS,
            "micro_usd": 2 * fresh + cached + 10 * output,
            "unpriced_tokens": 0,
            "input_tokens": fresh,
            "cached_input_tokens": cached,
            "output_tokens": output,
        }
    ]


def test_a_chat_stream_has_its_usage_only_if_the_agent_asked_for_that(caller, model):
    model.script("a", Say("Done."))
    asked = {"stream_options": {"include_usage": True}}
    assert "usage" not in caller().call("chat/completions", True).text
    assert "usage" in caller().call("chat/completions", True, **asked).text


def test_compaction_is_booked_and_counting_is_free(caller, model):
    steps = [{"input_tokens": 900, "output_tokens": 50}, {"input_tokens": 60, "output_tokens": 7}]
    reply = {"usage": {**steps[1], "iterations": steps}}
    model.script("a", Raw([json.dumps(reply).encode()], "application/json"))
    one, model.counts_input = caller(), True
    assert one.call("messages").json() == reply
    assert one.call("messages/count_tokens").is_success
    # An API that we do not know, as its path ends otherwise than any that we do.
    assert one.call("newer/responses", messages=["# Your task: a"]).json() == reply
    assert one.close().tokens == 1017 + 67


@pytest.mark.parametrize(
    ("pieces", "words", "kind"),
    [
        (lambda: [*events(START), b"data: {oops\n\n"], "it is malformed", "failed"),
        (lambda: events(START, {"type": "message_delta"}), "it is malformed", "failed"),
        (
            lambda: events(
                START, {"type": "message_delta", "delta": {}, "usage": {"output_tokens": -5}}
            ),
            "output_tokens is not a count",
            "failed",
        ),
        (
            lambda: itertools.chain(events(START), itertools.cycle(events(WORD))),
            "goes on past its output limit",
            "failed",
        ),
        (
            lambda: itertools.chain(events(START), itertools.repeat(b"x" * 10**6)),
            "over 32 MB",
            "failed",
        ),
        (lambda: events(START, WORD), "broke off", "later"),
    ],
    ids=["no JSON", "no delta", "negative", "endless", "endless line", "broken off"],
)
def test_a_bad_reply_ends_with_an_error_and_its_worst_case_is_booked(
    caller, model, pieces, words, kind
):
    model.script("a", Raw(pieces()))
    one = caller(tokens=10**6)
    last = one.call("messages", True, max_tokens=3_000).text.strip().rpartition("\n\n")[2]
    assert (last.startswith("event: error\n"), words in last) == (True, True)
    used = one.close()
    assert (used.tokens, used.estimated, one.traffic.refusal.kind) == (3_070, True, kind)


def test_a_page_in_place_of_a_reply_is_an_error(caller, model, api):
    model.script("a", Raw([b"<html>Sign in to the wifi</html>"], "text/html"))
    one = caller()
    reply = one.call(api)
    assert (reply.status_code, "malformed" in reply.text, one.close().estimated) == (
        502,
        True,
        True,
    )


@pytest.mark.parametrize("who", ["the agent", "the attempt"])
def test_a_reply_that_is_left_midway_is_booked_by_what_had_come(caller, model, who):
    over = threading.Event()
    model.script("a", Raw(itertools.chain(events(START, WORD), iter(over.wait, True))))
    one = caller(tokens=10**6)
    with one.http.stream(**one.to("messages", json=request("messages", True))) as reply:
        arriving = reply.iter_raw()
        next(arriving)
        if who == "the attempt":
            assert one.close().tokens
    until(lambda: one.meter.usage.tokens)
    over.set()
    used = one.close()
    assert (used.input_tokens, used.estimated, one.meter.has_calls) == (70, True, False)
    assert 1_000 < used.output_tokens < 64_000


def test_a_refusal_is_passed_on_and_costs_nothing_and_a_long_one_ends_the_attempt(caller, model):
    one = caller(usd=100)
    model.script("a", Refuse(529), Say("Done."), Refuse(429, headers={"retry-after": 3600}))
    assert (one.call("messages").status_code, one.traffic.refusal.kind) == (529, "later")
    assert (one.call("messages").status_code, one.traffic.refusal) == (200, None)
    assert one.call("messages").headers["retry-after"] == "3600"
    assert one.close().tokens == model.tokens
    assert (one.stop.ending.outcome, one.stop.ending.retry_after) == ("deferred", 3600)


def test_a_refusal_is_noted_before_the_agent_hears_it(caller, model, monkeypatch):
    one, answer, noted = caller(), Exchange.answer, []

    async def answering(*arguments):
        noted.append(one.traffic.refusal)
        await answer(*arguments)

    monkeypatch.setattr(Exchange, "answer", answering)
    model.script("a", Refuse(529))
    assert one.call("messages").status_code == 529
    assert [refusal and refusal.kind for refusal in noted] == ["later"]


def test_a_provider_that_is_away_costs_nothing(caller):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        one = caller(provider=Provider("openai", f"http://127.0.0.1:{unheard.getsockname()[1]}"))
        assert "no connection to the provider" in one.call("responses").text
    assert (one.close().tokens, one.traffic.refusal.kind) == (0, "later")


@pytest.mark.parametrize(
    ("status", "headers", "error", "kind", "seconds"),
    [
        (429, {"retry-after": "30"}, {}, "later", 30),
        (429, {"retry-after": "DATE"}, {}, "later", 900),
        (429, {"retry-after": "nan", "retry-after-ms": "1500"}, {}, "later", 1.5),
        (
            429,
            {"x-ratelimit-reset-tokens": "6m0s", "x-ratelimit-remaining-tokens": "0"},
            {},
            "later",
            360,
        ),
        (
            429,
            {"x-ratelimit-reset-tokens": "6m0s", "x-ratelimit-remaining-tokens": "9"},
            {},
            "later",
            0,
        ),
        (429, {}, {"type": "usage_limit_reached", "resets_in_seconds": 7200}, "later", 7200),
        (400, {}, {"message": "You have reached your specified API usage limits."}, "later", 600),
        (503, {}, {}, "later", 0),
        (429, {}, {"code": "insufficient_quota"}, "unavailable", 0),
        (400, {}, {"message": "Your credit balance is too low"}, "unavailable", 0),
        (401, {}, {}, "unavailable", 0),
        (400, {}, {"message": "prompt is too long"}, "failed", 0),
    ],
)
def test_a_refusal_is_sorted_by_its_status_and_headers(status, headers, error, kind, seconds):
    date = formatdate(time.time() + 900, usegmt=True)
    headers = {name: value.replace("DATE", date) for name, value in headers.items()}
    found = refusals.of_reply(status, headers, json.dumps({"error": error}).encode())
    assert (found.kind, found.retry_after) == (kind, pytest.approx(seconds, rel=0.2))
