from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from broker.leases import Index, Leases, LeaseStep, Manner, OutOfStep, Request
from tests.support.guarantees import overlap

SAME = LeaseStep("scope", "v", "v")


class Model:
    """What the Lua must agree with. `held`, `reserved` and `line` are lists of requests."""

    def __init__(self):
        self.held, self.reserved, self.line = [], [], []

    def obstacle(self, me, bypass=False):
        rivals = {
            Index.RESERVED: [r for r in self.reserved if r.run != me.run],
            Index.HELD: [r for r in self.held if r.owner != me.owner],
            Index.LINE: [r for r in self.line if r.ticket < me.ticket and not bypass],
        }
        return next((i for i in rivals if any(overlap(r.paths, me.paths) for r in rivals[i])), None)

    def grantable(self):
        return {request.owner for request in self.line if not self.obstacle(request)}


NAMES = ["a", "ab", "a b", "a.b", "é", "[x]"]
PATHS = st.just(".") | st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join)
ASK = st.tuples(
    st.lists(PATHS, min_size=1, max_size=3, unique=True),
    st.sampled_from("PQR"),
    st.sampled_from([Manner.TAKE, Manner.TAKE, Manner.QUEUE, Manner.BYPASS]),
)
ACTS = st.tuples(st.sampled_from(["claim", "release", "leave", "rebuild"]), st.integers(0, 20))


@settings(max_examples=300)
@given(st.lists(ASK | ACTS, min_size=5, max_size=40))
def test_the_lua_agrees_with_the_model(redis, script):
    leases, model, tickets = Leases(redis.client), Model(), count(1)
    leases.load("scope", "v", [])

    def ask(me, manner):
        reserve = me.run == "R"
        expected = model.obstacle(me, manner == Manner.BYPASS)
        reply = leases.ask(SAME, me, manner, hold=True, reserve=reserve)
        assert (reply.obstacle and reply.obstacle.index) == expected
        model.line = [r for r in model.line if r != me]
        if not expected and manner != Manner.QUEUE:
            model.held.append(me)
            model.reserved += [Request(me.run, me.run, me.paths)] if reserve else []
        elif manner != Manner.BYPASS and expected != Index.RESERVED:
            model.line.append(me)
        evicted = [r for r in model.line if model.obstacle(r) == Index.RESERVED]
        assert sorted(reply.evicted) == sorted(r.owner for r in evicted)
        model.line = [r for r in model.line if r not in evicted]
        return reply

    for step in script:
        before, reply, me = model.grantable(), None, None
        if len(step) == 3:
            ticket = next(tickets)
            me = Request(f"t{ticket}", step[1], step[0], ticket)
            reply = ask(me, step[2])
        elif step[0] == "rebuild":
            redis.client.flushall()
            lists = {Index.HELD: model.held, Index.RESERVED: model.reserved, Index.LINE: model.line}
            leases.load("scope", "v", [(index, r) for index in lists for r in lists[index]])
        elif step[0] == "claim" and model.line:
            reply = ask(model.line[step[1] % len(model.line)], Manner.TAKE)
        elif among := (model.held if step[0] == "release" else model.line):
            index = Index.HELD if step[0] == "release" else Index.LINE
            reply = leases.drop(SAME, among.pop(step[1] % len(among)), index)
        if reply:
            newly = model.grantable() - before - {me and me.owner}
            assert newly <= set(reply.woken) <= model.grantable()


@pytest.mark.parametrize(
    ("held", "asked", "overlaps"),
    [("docs", "docs/a.md", True), ("docs/a.md", "docs", True), ("src/a", "src/ab", False)],
)
def test_a_lease_covers_whole_segments(redis, held, asked, overlaps):
    leases = Leases(redis.client)
    leases.load("scope", "v", [(Index.HELD, Request("one", "P", [held]))])
    reply = leases.ask(SAME, Request("two", "P", [asked], 1), Manner.TAKE, True, False)
    assert bool(reply.obstacle) == overlaps


def test_a_call_for_another_version_changes_nothing(redis):
    leases, request = Leases(redis.client), Request("one", "P", ["a"], 1)
    leases.load("scope", "v1", [])
    with pytest.raises(OutOfStep):
        leases.ask(LeaseStep("scope", "v0", "v1"), request, Manner.TAKE, True, False)
    assert redis.client.keys() == [b"wavelease:leases:scope:stamp"]


@pytest.mark.parametrize("number", range(5))
def test_any_key_that_redis_evicts_is_missed(redis, number):
    leases = Leases(redis.client)
    leases.load("scope", "v", [(index, Request(index, "P", [index], 1)) for index in Index])
    keys = sorted(redis.client.keys())
    assert len(keys) == 5

    redis.client.delete(keys[number])

    with pytest.raises(OutOfStep):
        leases.ask(SAME, Request("me", "Q", ["."], 2), Manner.TAKE, True, False)


def test_a_grant_reads_no_more_among_ten_thousand_unrelated_leases(redis):
    leases = Leases(redis.client)

    def reads(others):
        held = [(Index.HELD, Request(f"t{n}", "P", [f"src/m{n}"])) for n in range(others)]
        leases.load("scope", "v", held)
        redis.client.config_resetstat()
        leases.ask(SAME, Request("me", "P", ["src/mine"], 1), Manner.TAKE, True, False)
        return redis.client.info("commandstats")["cmdstat_zrangebylex"]["calls"]

    assert reads(10_000) == reads(1)
