"""The rules, driven at random with no database, keep the guarantees after every step."""

import subprocess
import sys
from collections import Counter
from datetime import timedelta
from itertools import combinations

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from coordinator.engine.rules import accounts, claims, endings, finishes, graph
from coordinator.engine.rules.landings import Ending
from coordinator.engine.rules.states import IDLE, LIVE, OPEN_RUN
from tests.coordinator.engine.rules.world import World
from tests.support.guarantees import overlap
from wavelease.api.report import Outcome, RunStatus, TaskStatus
from wavelease.api.spending import Amount, Ask, Usage
from wavelease.api.wire import Finish, Heartbeat, Work

PATHS = st.sampled_from(["a", "a/x", "a/y", "b", "c"])
BUDGETS = st.sampled_from([None, 2, 1_000, 1_000])
ANY = st.integers(0, 10**6)
WORK = "c" * 40


def one_of(things, number):
    """Mostly the latest, which is mostly alive."""
    return things[-1 - number % len(things)]


class Fleet(RuleBasedStateMachine):
    """Its workers keep to their allowance. They may be lost, late, or say the same thing twice."""

    @initialize(data=st.data(), monthly=BUDGETS)
    def submit(self, data, monthly):
        self.world = world = World(monthly)
        self.claimed, self.used, self.allowed, self.landed = [], Counter(), {}, Counter()
        for _ in range(2):
            policy = data.draw(st.sampled_from(["pause", "fail"]))
            run, first = world.add_run(data.draw(BUDGETS), on_attempt_cap=policy), len(world.tasks)
            for _ in range(3):
                needs = [task for task in world.tasks[first:] if data.draw(st.booleans())]
                world.add_task(
                    run, data.draw(st.lists(PATHS, max_size=1)), needs, data.draw(BUDGETS)
                )

    @rule(number=ANY, is_stale=st.booleans())
    def claim(self, number, is_stale):
        world = self.world
        queued = [task for task in world.tasks if task.status == TaskStatus.QUEUED]
        for task in world.tasks if is_stale else queued[number % 2 :]:
            self.try_to_start(task)

    def try_to_start(self, task):
        world = self.world
        if attempt := world.claim(task):
            assert (task.run.status, task.run.cancelling) == (RunStatus.RUNNING, False)
            assert all(e.needs.status == TaskStatus.DONE for e in world.edges if e.task is task)
            assert sum(a.outcome == Outcome.FAILED for a in world.attempts[task]) < 2
            self.claimed.append(attempt)
            self.allowed[attempt] = attempt.allowed_usd

    @precondition(lambda self: self.claimed)
    @rule(
        number=ANY,
        share=st.sampled_from([0, 0.5, 1]),
        wants=st.none() | st.sampled_from([1, 300, 999]),
    )
    def heartbeat(self, number, share, wants):
        attempt, ask = one_of(self.claimed, number), None
        usage = self.spend(attempt, share)
        if wants:
            more = Amount(usage.micro_usd + wants)
            ask = Ask(number=number, keep=usage.charge(0), least=more, enough=more, most=more)
            self.allowed[attempt] = usage.micro_usd
        reply = self.world.heartbeat(attempt, Heartbeat(usage=usage, ask=ask))
        assert bool(reply.stop) == bool(attempt.deadline is None or attempt.task.run.cancelling)
        if reply.allowance:
            self.allowed[attempt] = reply.allowance.micro_usd

    @precondition(lambda self: self.claimed)
    @rule(
        number=ANY,
        outcome=st.sampled_from(["succeeded", "succeeded", "failed", "deferred", "stopped"]),
        changed=st.lists(PATHS, max_size=1) | st.none(),
    )
    def finish(self, number, outcome, changed):
        attempt = one_of(self.claimed, number)
        changed = attempt.task.writes if changed is None else changed
        work = Work(commit=WORK, changed=changed) if changed else None
        report = Finish(outcome=outcome, work=work, usage=self.spend(attempt, 0))
        was_running, before = bool(attempt.deadline), (attempt.outcome, attempt.task.status)
        self.allowed[attempt] = self.used[attempt]
        self.world.finish(attempt, report)
        if not was_running:
            assert (attempt.outcome, attempt.task.status) == before
        elif attempt.task.status == TaskStatus.LANDING:
            held = self.world.leases[attempt.task]
            assert all(any(f"{path}/".startswith(f"{one}/") for one in held) for path in changed)

    @precondition(lambda self: self.world.to_land)
    @rule(
        number=ANY, outcome=st.sampled_from([Outcome.SUCCEEDED, Outcome.FAILED, Outcome.DEFERRED])
    )
    def land(self, number, outcome):
        wanted = one_of(self.world.to_land, number)
        (attempt,) = (one for one in self.claimed if one.id == wanted)
        commit = f"{len(self.world.events):040}" if outcome == Outcome.SUCCEEDED else None
        before = attempt.task.commit
        self.world.land(attempt, Ending(outcome, commit))
        self.landed[attempt.task] += attempt.task.commit != before

    @rule(seconds=st.sampled_from([1, 1, 20]))
    def reconcile(self, seconds):
        world = self.world
        world.now += timedelta(seconds=seconds)
        for attempt in self.claimed:
            if attempt.deadline and attempt.deadline < world.now:
                world.end(attempt, endings.End(Outcome.LOST))
        for task in world.tasks:
            if task.status == TaskStatus.WAITING and (task.not_before or world.now) <= world.now:
                world.move(task, TaskStatus.QUEUED, "woken")

    @precondition(lambda self: len(self.claimed) > 1)
    @rule(number=ANY, cancels=st.booleans())
    def steer(self, number, cancels):
        world, run = self.world, one_of(self.world.runs, number)
        if run.status not in OPEN_RUN or run.cancelling:
            return
        if not cancels:
            (other,) = set(OPEN_RUN) - {run.status}
            world.move_run(run, other, "steered")
            return
        run.cancelling, world.moved_runs[run] = True, "test"
        for task in world.tasks:
            if task.run is run and task.status in IDLE:
                world.move(task, TaskStatus.CANCELLED, "cancelled")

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
            assert self.landed[task] <= succeeded == (task.status == TaskStatus.DONE)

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
            assert run.spent_usd + run.held_usd <= (run.budget_usd or float("inf"))
            assert sum(self.used[one] for one in theirs) <= (run.budget_usd or float("inf"))
        for task, attempts in world.attempts.items():
            assert sum(self.used[one] for one in attempts) <= (task.budget_usd or float("inf"))
        assert world.month is None or self.used.total() <= world.month.limit
        assert world.drawn.by_ceiling["all"] == sum(run.running for run in world.runs)

    @invariant()
    def completed_is_true_and_no_ready_task_is_left_pending(self):
        self.world.end_finished_runs()
        for task in self.world.tasks:
            assert task.status != TaskStatus.PENDING or task.unmet
            assert task.run.status != RunStatus.COMPLETED or task.status == TaskStatus.DONE
            assert task.commit is None or task.commit in task.run.tips
            assert not (task.run.cancelling and task.status in IDLE)


def drive(examples):
    how = settings(max_examples=examples, stateful_step_count=60, phases=[Phase.generate])
    run_state_machine_as_test(Fleet, settings=settings(how, report_multiple_bugs=False))


def test_the_guarantees_hold_after_every_step():
    drive(150)


@pytest.mark.parametrize(
    ("owner", "name", "broken"),
    [
        (accounts.Account, "free", property(lambda account: account.left)),
        (claims, "unwanted", lambda *_: None),
        (endings, "stop_running", lambda *_: None),
        (finishes.WriteScope, "violation", lambda *_: None),
        (graph, "make_ready", lambda *_: None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_machine_objects_to_a_broken_rule(monkeypatch, owner, name, broken):
    monkeypatch.setattr(owner, name, broken)

    with pytest.raises(AssertionError):
        drive(1_000)


def test_the_rules_load_no_database_and_no_redis():
    program = (
        "import importlib, pkgutil, sys, coordinator.engine.rules as rules\n"
        "for one in pkgutil.iter_modules(rules.__path__, f'{rules.__name__}.'):\n"
        "    importlib.import_module(one.name)\n"
        "print(*{'sqlalchemy', 'redis', 'coordinator.engine.rules.claims'} & sys.modules.keys())"
    )

    loaded = subprocess.check_output([sys.executable, "-c", program], text=True)

    assert loaded.split() == ["coordinator.engine.rules.claims"]
