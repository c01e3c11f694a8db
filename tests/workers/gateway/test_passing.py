"""What goes through the gateway, where to, and with which key."""

import json
import threading

import pytest

from tests.support.model_wire import Raw, Say
from tests.support.scripted_model import KEY
from tests.workers.gateway.caller import request
from wavelease.harness import STAND_IN_HEADER, HarnessError, Provider
from workers.agent.gateway.exchange import LARGEST_REQUEST


def test_a_call_gets_the_real_key_and_is_otherwise_untouched_both_ways(caller, model):
    events = b': hello\r\n\r\nevent: new\r\ndata: {"type":\r\ndata: "new"}\r\n\r\n'
    events += b'data: {"type": "message_stop", "\\ud83d": 1}\n\n'
    model.script("a", Raw([events[n : n + 1] for n in range(len(events))]))
    one, body = caller(usd=100), json.dumps(request("messages", True, new=[1.50]), indent=3)
    sent = one.to("messages?beta=true", content=body)
    sent["headers"]["anthropic-beta"] = "new"
    assert one.http.request(**sent).content == events
    ((target, headers, arrived),) = model.calls
    assert (target, arrived, headers["anthropic-beta"]) == ("/v1/messages?beta=true", body, "new")
    assert (headers["x-api-key"], headers["authorization"]) == (KEY, None)


def test_each_event_is_passed_on_before_the_next_is_sent(caller, model):
    heard = threading.Event()

    def pieces():
        yield b'data: {"type": "ping"}\n\n'
        heard.wait(60)
        yield b'data: {"type": "message_stop"}\n\n'

    model.script("a", Raw(pieces()))
    one = caller()
    with one.http.stream(**one.to("messages", json=request("messages", True))) as reply:
        arriving = reply.iter_raw()
        assert b"ping" in next(arriving)
        heard.set()
        assert b"message_stop" in b"".join(arriving)


def test_only_a_running_attempts_key_is_taken(caller, model):
    model.script("a", Say("Done."))
    one = caller()
    for key in ("", KEY, one.routes["openai"].key[:-1]):
        wrong = one.to("messages", json=request("messages")) | {"headers": {"x-api-key": key}}
        assert one.http.request(**wrong).status_code == 401
    one.close()
    assert (one.call("messages").status_code, model.calls) == (401, [])


def test_a_call_goes_to_the_configured_address_whatever_it_names(caller, model):
    one = caller(provider=Provider("openai", f"{model.url}/team/v1/?version=2"))
    get = one.to("models?a=1") | {"method": "GET"}
    get["headers"]["host"] = "elsewhere.invalid"
    assert one.http.request(**get).status_code == 404
    assert one.http.request(**one.to("%2e%2e/%2e%2e/admin")).status_code == 400
    ((target, headers, _),) = model.calls
    assert (target, f"http://{headers['host']}") == ("/team/v1/models?a=1&version=2", model.url)


@pytest.mark.parametrize("base", ["", "/", "/v1"])
@pytest.mark.parametrize("path", ["/v1/messages", "/messages"])
def test_anthropics_version_is_in_the_path_once(caller, model, base, path):
    one = caller(provider=Provider("anthropic", model.url + base))
    url = one.routes["anthropic"].url + path
    one.http.request(**one.to("messages", json=request("messages")) | {"url": url})
    assert model.calls[0][0] == "/v1/messages"


def test_it_goes_through_an_outbound_proxy(caller, model):
    model.script("a", Say("Done."))
    provider = Provider("anthropic", "http://provider.invalid", {"x-api-key": KEY})
    proxy = model.url.replace("//", "//me:word@")
    assert caller(provider=provider, variables={"HTTP_PROXY": proxy}).call("messages").is_success
    target, headers, _ = model.calls[0]
    assert (target, bool(headers["proxy-authorization"])) == (f"{provider.url}/v1/messages", True)


def test_a_subscriptions_own_login_passes_and_its_stand_in_key_does_not(caller, model):
    model.script("a", Say("Done."))
    one = caller(provider=Provider("anthropic", model.url, passes_login=True))
    headers = {"authorization": f"Bearer {KEY}", STAND_IN_HEADER: one.routes["anthropic"].key}
    one.http.request(**one.to("messages", json=request("messages")) | {"headers": headers})
    assert (model.calls[0][1][STAND_IN_HEADER], one.close().tokens) == (None, model.tokens)
    assert model.tokens


def test_a_command_gives_the_key_and_is_run_again_when_that_is_refused(caller, model, tmp_path):
    model.script("a", Say("Done."))
    (key := tmp_path / "key").write_text("an-old-key-1234\n")
    one = caller(provider=Provider("anthropic", model.url, key_command=f"cat {key}"))
    refused = one.call("messages")
    assert (refused.status_code, "an-old-key" in refused.text) == (401, False)
    key.write_text(KEY)
    assert one.call("messages").is_success


@pytest.mark.parametrize(
    ("api", "sent", "words"),
    [
        ("messages", {"content": b"{oops"}, "cannot be passed on"),
        ("messages", {"json": []}, "Expected `object`"),
        ("messages", {"json": request("messages", max_tokens="9")}, "not a whole number"),
        ("responses", {"json": request("responses", background=True)}, "billed later"),
        ("messages/batches", {"json": {"requests": []}}, "billed later"),
        ("messages", {"content": bytes(LARGEST_REQUEST + 1)}, "may have 64 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_could_not_be_metered_is_refused_with_its_cause(caller, model, api, sent, words):
    one = caller(usd=100)
    reply = one.http.request(**one.to(api, **sent))
    assert (reply.is_client_error, words in reply.text, model.calls) == (True, True, [])


def test_a_base_url_that_is_none_is_named(caller):
    with pytest.raises(HarnessError, match="must look like https://HOST"):
        caller(provider=Provider("openai", "api.invalid/v1"))


def test_an_error_in_mid_reply_does_not_show_the_key_and_a_placeholder_is_no_key(caller, model):
    error = {"type": "error", "error": {"message": f"{KEY} is the latest"}}
    model.script("a", Raw([f"data: {json.dumps(error)}\n\n".encode()]))
    headers = {"x-api-key": KEY, "authorization": "Bearer test"}
    one = caller(provider=Provider("anthropic", model.url, headers))
    assert "*** is the latest" in one.call("messages", True).text
