"""How a model's last message is read."""

import json

import pytest

from wavelease.api import answers
from wavelease.api.answers import Unreadable
from wavelease.base.money import Price
from workers.agent.attempt import prompt
from workers.agent.harnesses.failures import refusal
from workers.agent.metering.prices import ModelCall, usage_of


def check(text, schema=None):
    return answers.read(text, True, schema)


@pytest.mark.parametrize(
    "line",
    [
        "RESULT: FAIL",
        "**RESULT: FAIL**",
        "**Result:** fail.",
        "## RESULT: `FAIL`\r\n\n",
        "```\nRESULT: FAIL\n```",
    ],
)
def test_a_verdict_is_read_however_it_is_dressed(line):
    assert check(f"It is broken.\n{line}").verdict == "FAIL"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Looks good!",
        "RESULT: PASS\nBut then again",
        "RESULT: PASSED",
        "RESULT: PASS or FAIL",
        '{"verdict": "fine"}',
    ],
)
def test_anything_else_is_no_verdict(text):
    with pytest.raises(Unreadable, match="no verdict"):
        check(text)


def test_findings_are_read_from_a_list_with_what_is_indented_below_each():
    text = "P0: none\n- **P0**: a.py:1, leaks\n  the key\n\n2. [P2] b.py:2 - a typo\n"
    text += "P10 is a port\nRESULT: PASS"
    found = [(one.severity, one.text) for one in check(text).findings]
    assert found == [("P0", "a.py:1, leaks\nthe key"), ("P2", "b.py:2 - a typo")]


@pytest.mark.parametrize(
    "text",
    [
        "### P0 findings\nNone.\n\n- I ran the tests",
        "**P0:**\n- None",
        "P0 issues: none",
        "P0 and P1: None identified.",
        "- P0: No blocking issues found.",
        "**P0 (must fix):** none",
        "- P0: (none)\n- I ran the tests",
        "- P0: 0",
    ],
)
def test_saying_that_there_is_no_p0_is_not_one(text):
    assert check(f"{text}\nRESULT: PASS").findings == []


def test_no_finding_is_lost_for_being_short_or_under_a_heading():
    text = "- P0: no authentication\n### P1\n\n- a.py:1\n  leaks\n- No tests.\n### Also\n- I ran it"
    found = [(one.severity, one.text) for one in check(f"{text}\nRESULT: CONCERN").findings]
    assert found == [("P0", "no authentication"), ("P1", "a.py:1\nleaks"), ("P1", "No tests.")]


def test_structured_output_loses_no_finding_for_its_spelling():
    findings = [{"severity": "P2", "text": "small"}, {"priority": "p0", "title": "grave"}, "vague"]
    answer = check(json.dumps({"verdict": "concern", "findings": findings}))
    assert (answer.verdict, [f.severity for f in answer.findings]) == (
        "CONCERN",
        ["P2", "P0", "P1"],
    )


def test_a_fail_with_no_findings_has_its_words_as_one():
    assert [f.text for f in check("Tests fail.\nRESULT: FAIL").findings] == ["Tests fail."]


def test_a_later_pass_cannot_take_back_a_fail_or_a_finding():
    first, second = check("- P1: one\nRESULT: FAIL"), check("- P1: one\n- P0: two\nRESULT: PASS")
    whole = answers.merged([first, second], has_schema=False)
    assert (whole.verdict, [f.text for f in whole.findings]) == ("FAIL", ["two", "one"])
    assert "## Pass 2/2" in whole.result


def test_a_checker_with_a_schema_gives_both():
    answer = check('{"score": 3}\nRESULT: PASS', {"required": ["score"]})
    assert (answer.result, answer.verdict) == ('{"score": 3}', "PASS")


@pytest.mark.parametrize(
    ("text", "schema", "words"),
    [
        ("NaN", {}, "not JSON"),
        ("[1]", {"type": "object"}, "not of type"),
        ("1", {"$ref": "other.json"}, "points outside"),
    ],
)
def test_a_result_must_fit_its_schema(text, schema, words):
    with pytest.raises(Unreadable, match=words):
        answers.read(text, False, schema)


def test_long_results_share_what_the_short_ones_leave_of_the_budget():
    short, one, two = prompt._within(["x" * 100, "a" * 9_000, "b" * 50_000], 2_100)
    assert (short, one.count("aa"), two.count("bb")) == ("x" * 100, 500, 500)
    assert "characters cut" in two


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("You've hit your usage limit. Try again at 5 PM.", "later"),
        ("We\u2019re currently experiencing high demand", "later"),
        ("Connection failed: error sending request", "later"),
        ("unexpected status 503 Service Unavailable", "later"),
        ("unexpected status 401 Unauthorized", "unavailable"),
        ("API Error: 400 Credit balance is too low", "unavailable"),
        ("Not logged in", "unavailable"),
        ("API Error: 400 prompt is too long", "failed"),
    ],
)
def test_refusals_are_sorted(text, kind):
    assert refusal(text).kind == kind


def test_a_price_is_the_users_then_the_agents_then_the_lists_and_else_unknown():
    def cost(model, usd=None, **prices):
        usage = usage_of(ModelCall(model, usd, 10_000, 0, 0, 0), prices, subscription=False)
        return usage.micro_usd, usage.unpriced_tokens

    assert cost("own", 9.0, own=Price(input=2, output=1)) == (20_000, 0)
    assert cost("claude-sonnet-4-5", 9.0) == (9_000_000, 0)
    assert cost("anthropic/claude-sonnet-4-5") == (30_000, 0)
    assert cost("no-such-model") == (0, 10_000)
