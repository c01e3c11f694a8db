"""The rules, driven at random with no database, keep the guarantees after every step."""

import inspect
import re
import subprocess
import sys
from collections import Counter
from datetime import timedelta
from itertools import combinations
from math import inf
from random import Random

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from coordinator.engine.rules import accounts, claims, endings, finishes, graph, landings
from coordinator.engine.rules.landings import Ending
from coordinator.engine.rules.states import IDLE, LIVE, OPEN_RUN, UNDONE
from coordinator.store.values import Wait
from tests.coordinator.engine.rules.world import World
from tests.support.guarantees import overlap
from wavelease.api.report import Outcome, RunStatus, TaskStatus
from wavelease.api.spending import Amount, Ask, Usage
from wavelease.api.wire import Finish, Heartbeat, Work

PATHS = ["a", "a/x", "a/y", "b", "c"]
BUDGETS = [None, None, 2, 1_000, 1_000]
OUTCOMES = [*["succeeded"] * 4, "failed", "failed", "failed", "deferred", "stopped"]
WORK = "c" * 40
# Hypothesis's own numbers are mostly small, and so would seldom take a task to its end.
DICE = st.integers(0, 2**32).map(Random)


class Fleet(RuleBasedStateMachine):
    """Its workers keep to their allowance. They may be lost, late, or say the same thing twice."""

    reached = set()

    @initialize(dice=DICE)
    def submit(self, dice):
        self.world = world = World(dice.choice(BUDGETS), most_at_once=dice.choice([1, 2, 6, 6]))
        self.claimed, self.used, self.allowed = [], Counter(), {}
        self.landed, self.parents, self.approved = Counter(), {}, set()
        for _ in range(2):
            policy, tokens = (
                dice.choice(["pause", "fail", "fail"]),
                dice.choice([None, None, 1_000]),
            )
            run = world.add_run(dice.choice(BUDGETS), tokens, on_attempt_cap=policy)
            first = len(world.tasks)
            for _ in range(3):
                needs = [task for task in world.tasks[first:] if dice.random() < 0.5]
                writes, budget = dice.sample(PATHS, dice.randrange(2)), dice.choice(BUDGETS)
                world.add_task(run, writes, needs, budget, dice.random() < 0.2, dice.random() < 0.1)

    @rule(dice=DICE)
    def something_happens(self, dice):
        """In one rule, as Hypothesis leaves some rules out of each example."""
        odds = {self.claim: 5, self.reconcile: 3, self.approve: 1, self.steer: 0.5}
        odds |= {self.heartbeat: 4, self.finish: 6} if self.claimed else {}
        odds |= {self.land: 4} if self.world.to_land else {}
        dice.seed(dice.random() + len(self.world.events) + self.world.now.timestamp())
        dice.choices(list(odds), odds.values())[0](dice)
        self.world.end_finished_runs()
        self.world.now += timedelta(milliseconds=1)

    def teardown(self):
        events = self.world.events if hasattr(self, "world") else []
        self.reached.update(f"{event.kind} {event.wait or ''}".strip() for event in events)

    def some_attempt(self, dice):
        running = [one for one in self.claimed if one.deadline]
        return dice.choice(running if running and dice.random() < 0.9 else self.claimed)

    def claim(self, dice):
        world, is_stale = self.world, dice.random() < 0.3
        for task in dice.sample(world.tasks, len(world.tasks)):
            if (is_stale or task.status == TaskStatus.QUEUED) and (attempt := world.claim(task)):
                self.check_the_start(task)
                self.claimed.append(attempt)
                self.allowed[attempt] = attempt.allowed_usd

    def check_the_start(self, task):
        world, run = self.world, task.run
        assert (run.status, run.cancelling) == (RunStatus.RUNNING, False)
        for edge in (edge for edge in world.edges if edge.task is task):
            assert edge.needs.status in (TaskStatus.DONE, *(UNDONE if edge.soft else ()))
        assert sum(one.outcome == Outcome.FAILED for one in world.attempts[task]) < 2
        assert all(one.spent_usd < (one.budget_usd or inf) for one in (task, run))
        assert world.cool_downs.get("p", world.now) <= world.now
        assert not task.spec.approval or task in self.approved

    def heartbeat(self, dice):
        attempt, ask = self.some_attempt(dice), None
        usage = self.spend(attempt, dice.choice([0, 0.5, 1, 1]))
        if wants := dice.choice([None, 1, 300, 999]):
            more = Amount(usage.micro_usd + wants, wants)
            ask = Ask(
                number=dice.randrange(99), keep=usage.charge(0), least=more, enough=more, most=more
            )
            self.allowed[attempt] = usage.micro_usd
        reply = self.world.heartbeat(attempt, Heartbeat(usage=usage, ask=ask))
        assert bool(reply.stop) == bool(attempt.deadline is None or attempt.task.run.cancelling)
        if reply.allowance:
            self.allowed[attempt] = reply.allowance.micro_usd

    def finish(self, dice):
        attempt = self.some_attempt(dice)
        changed = dice.choice([attempt.task.writes, attempt.task.writes, dice.sample(PATHS, 1)])
        report = Finish(
            outcome=dice.choice(OUTCOMES),
            work=Work(commit=WORK, changed=changed) if changed else None,
            usage=self.spend(attempt, 0),
            verdict=dice.choice(["PASS", "FAIL"]),
            retry_after=dice.choice([None, 3]),
        )
        was_running, before = bool(attempt.deadline), (attempt.outcome, attempt.task.status)
        self.allowed[attempt] = self.used[attempt]
        self.world.finish(attempt, report)
        if not was_running:
            assert (attempt.outcome, attempt.task.status) == before
        elif attempt.task.status == TaskStatus.LANDING:
            held = self.world.leases[attempt.task]
            assert all(any(f"{path}/".startswith(f"{one}/") for one in held) for path in changed)

    def land(self, dice):
        wanted = self.world.to_land[-1] if dice.random() < 0.5 else dice.choice(self.world.to_land)
        (attempt,) = (one for one in self.claimed if one.id == wanted)
        task, commit, before = attempt.task, f"{len(self.parents):040}", attempt.task.commit
        self.parents[commit] = tuple(tip for tip in task.run.tips if dice.random() < 0.5)
        landed = Ending(Outcome.SUCCEEDED, commit, contains=self.parents[commit])
        conflict = Ending(Outcome.DEFERRED, conflicts=("a/x",))
        self.world.land(attempt, dice.choice([landed, landed, conflict, Ending(Outcome.FAILED)]))
        self.landed[task] += task.commit != before
        self.reached.update(["landed"] if task.commit else [])

    def reconcile(self, dice):
        world = self.world
        world.now += timedelta(seconds=dice.choice([2, 2, 4, 20]))
        for attempt in self.claimed:
            if attempt.deadline and attempt.deadline < world.now:
                world.end(attempt, endings.End(Outcome.LOST))
        for task in world.tasks:
            if task.status == TaskStatus.WAITING and (task.not_before or world.now) <= world.now:
                world.move(task, TaskStatus.QUEUED, "woken")

    def approve(self, dice):
        for task in (task for task in self.world.tasks if task.wait == Wait.APPROVAL):
            self.approved.add(task)
            task.approved_until = self.world.now + timedelta(seconds=dice.choice([1, 60]))
            graph.make_ready(self.world, task, "approved", None)

    def steer(self, dice):
        world, run = self.world, dice.choice(self.world.runs)
        if run.status not in OPEN_RUN or run.cancelling:
            return
        if dice.random() < 0.6:
            (other,) = set(OPEN_RUN) - {run.status}
            world.move_run(run, other, "steered")
            return
        run.cancelling, world.moved_runs[run] = True, "test"
        for task in world.tasks:
            if task.run is run and task.status in IDLE:
                world.move(task, TaskStatus.CANCELLED, "cancelled")

    def ancestors(self, commits):
        return {*commits, *(a for one in commits for a in self.ancestors(self.parents[one]))}

    def spend(self, attempt, share):
        allowed = self.allowed[attempt]
        room = 100 if allowed is None else allowed - self.used[attempt]
        self.used[attempt] += int(room * share)
        return Usage(micro_usd=self.used[attempt])

    @invariant()
    def a_task_has_one_live_attempt_and_lands_once(self):
        for task, attempts in self.world.attempts.items():
            assert sum(one.outcome is None for one in attempts) == (task.status in LIVE)
            succeeded = sum(one.outcome == Outcome.SUCCEEDED for one in attempts)
            has_ended = task.status == TaskStatus.DONE or task.verdict == "FAIL"
            assert self.landed[task] <= succeeded == has_ended

    @invariant()
    def live_tasks_alone_hold_leases_and_never_overlap(self):
        leases = self.world.leases
        assert set(leases) == {task for task in self.world.tasks if task.status in LIVE}
        assert not any(overlap(*pair) for pair in combinations(leases.values(), 2))

    @invariant()
    def no_budget_is_passed_and_the_totals_add_up(self):
        world = self.world
        for run in world.runs:
            theirs = [one for one in self.claimed if one.task.run is run]
            running = [one for one in theirs if one.deadline]
            assert (run.running, run.spent_usd) == (len(running), sum(a.spent_usd for a in theirs))
            assert run.held_usd == sum(max((a.allowed_usd or 0) - a.spent_usd, 0) for a in running)
            assert run.spent_usd + run.held_usd <= (run.budget_usd or inf)
            assert sum(self.used[one] for one in theirs) <= (run.budget_usd or inf)
        for task, attempts in world.attempts.items():
            assert sum(self.used[one] for one in attempts) <= (task.budget_usd or inf)
        assert all(run.held_tokens <= (run.budget_tokens or 0) for run in world.runs)
        assert world.month is None or self.used.total() <= world.month.limit
        assert world.drawn.by_ceiling["all"] == sum(run.running for run in world.runs)
        assert world.drawn.attempts <= world.most_at_once

    @invariant()
    def completed_is_true_and_no_ready_task_is_left_pending(self):
        for edge in self.world.edges:
            is_hopeless = edge.needs.status in UNDONE and not edge.soft
            assert not (is_hopeless and edge.task.status == TaskStatus.PENDING)
        for task in self.world.tasks:
            assert task.status != TaskStatus.PENDING or task.unmet
            assert task.status != TaskStatus.DONE or task.verdict != "FAIL"
            assert task.run.status != RunStatus.COMPLETED or task.status == TaskStatus.DONE
            assert task.commit is None or task.commit in self.ancestors(task.run.tips)
            assert not (task.run.cancelling and task.status in IDLE)


INVARIANTS = re.findall(r"@invariant\(\)\s+def (\w+)", inspect.getsource(Fleet))


def drive():
    how = settings(max_examples=100, stateful_step_count=80, phases=[Phase.generate])
    run_state_machine_as_test(Fleet, settings=settings(how, report_multiple_bugs=False))


def sweep():
    """Always the same steps. Hypothesis's vary with the modules that are loaded."""
    for seed in range(150):
        machine, dice = Fleet(), Random(seed)
        machine.submit(dice)
        for _ in range(80):
            machine.something_happens(dice)
            for name in INVARIANTS:
                getattr(machine, name)()
        machine.teardown()


def test_the_guarantees_hold_after_every_step():
    drive()
    Fleet.reached.clear()
    sweep()

    assert Fleet.reached >= {
        *("landed", "provider.cooling", "attempt.lost", "attempt.deferred"),
        *(f"run.{status}" for status in ("completed", "failed", "cancelled", "paused")),
        *(f"task.{status}" for status in ("done", "failed", "skipped", "cancelled")),
        *(f"task.waiting {wait}" for wait in (Wait.LEASE, Wait.ROOM, Wait.BACKOFF)),
        *(f"task.blocked {wait}" for wait in (Wait.APPROVAL, Wait.BUDGET, Wait.ATTEMPT_CAP)),
    }


def forget_earlier_landings(_, attempt, ending):
    if ending.commit:
        attempt.task.commit, attempt.task.run.tips = ending.commit, [ending.commit]


@pytest.mark.parametrize(
    ("owner", "name", "broken"),
    [
        (accounts.Account, "free", property(lambda account: account.left)),
        (claims, "unwanted", lambda *_: None),
        (claims, "_over_budget", lambda *_: None),
        (claims, "_without_room", lambda *_: None),
        (claims, "wait_for_its_provider", lambda *_: None),
        (endings, "cap_reached", lambda *_: None),
        (endings, "objection", lambda *_: None),
        (endings, "status_at_the_end", lambda *_: RunStatus.COMPLETED),
        (endings, "stop_running", lambda *_: None),
        (finishes.WriteScope, "violation", lambda *_: None),
        (graph, "hold_for_a_person", lambda *_: False),
        (graph, "make_ready", lambda *_: None),
        (graph, "release", lambda dependents, _: [task for _, task in dependents]),
        (graph, "skip", lambda *_: []),
        (landings, "_note_commit", forget_earlier_landings),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_machine_objects_to_a_broken_rule(monkeypatch, owner, name, broken):
    monkeypatch.setattr(owner, name, broken)

    with pytest.raises(AssertionError):
        sweep()


def test_the_rules_load_no_database_and_no_redis():
    program = (
        "import importlib, pkgutil, sys, coordinator.engine.rules as rules\n"
        "for one in pkgutil.iter_modules(rules.__path__, f'{rules.__name__}.'):\n"
        "    importlib.import_module(one.name)\n"
        "print(*{'sqlalchemy', 'redis', 'coordinator.engine.rules.claims'} & sys.modules.keys())"
    )

    loaded = subprocess.check_output([sys.executable, "-c", program], text=True)

    assert loaded.split() == ["coordinator.engine.rules.claims"]
