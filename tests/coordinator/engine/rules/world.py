"""One scope in memory: plain rows, and the few lines that load them for the real rules."""

from collections import defaultdict
from datetime import UTC, datetime
from types import SimpleNamespace

from coordinator.engine.rules import (
    accounts,
    allowances,
    budgets,
    claims,
    endings,
    finishes,
    graph,
    heartbeats,
    landings,
)
from coordinator.engine.rules.effects import Effects
from coordinator.engine.rules.providers import Providers
from coordinator.engine.rules.states import IDLE, LIVE, OPEN_RUN, UNDONE
from coordinator.store.values import JobKind, Wait
from tests.support.guarantees import overlap
from wavelease.api.report import Outcome, RunStatus, TaskStatus
from wavelease.api.wire import Work
from wavelease.plan import model as plan
from wavelease.plan.roster import Role
from wavelease.settings import Settings

SETTINGS = Settings()


class Row(SimpleNamespace):
    __hash__, __eq__ = object.__hash__, object.__eq__

    def __repr__(self):
        return self.id


def row(id_, nulls="", zeros="", lists="", **given):
    fields = dict.fromkeys(nulls.split()) | dict.fromkeys(zeros.split(), 0)
    return Row(id=id_, **fields, **{name: [] for name in lists.split()}, **given)


def spender(id_, usd, tokens, nulls, zeros, lists, **given):
    zeros += " spent_usd spent_tokens unpriced_tokens estimates notional"
    return row(
        id_, nulls, zeros, f"{lists} by_model", budget_usd=usd, budget_tokens=tokens, **given
    )


class World(Effects):
    def __init__(self, monthly, most_at_once):
        super().__init__(SETTINGS, datetime(2030, 1, 1, tzinfo=UTC), "test")
        self.month = accounts.Month(monthly, 0, 0, 0, self.drawn) if monthly else None
        self.most_at_once = most_at_once
        self.runs, self.tasks, self.edges = [], [], []
        self.attempts = defaultdict(list)
        self.leases = {}
        self.to_land = []

    def add_run(self, usd, tokens, **options):
        name = f"run{len(self.runs)}"
        nulls = "head metered held_as ended_at"
        zeros = "running held_usd held_tokens cancelling out_of_budget awaits_reservation"
        run = spender(name, usd, tokens, nulls, zeros, "tips", key=name, source="a repository")
        run.status, run.options = RunStatus.RUNNING, plan.RunOptions(**options)
        self.runs.append(run)
        return run

    def add_task(self, run, writes, needs, budget, is_checker, approval):
        name = f"t{len(self.tasks)}"
        nulls = "wait note harness choice next_call approved_until waiting_since commit verdict"
        zeros = "attempts forgiven open_questions waived"
        task = spender(name, budget, None, nulls, zeros, "", alias=name, run=run, queue="default")
        task.spec = plan.Task(
            alias=name, run="true", writes=writes, provider="p", approval=approval
        )
        task.own_message = None
        task.role = Role.CHECKER if is_checker else Role.IMPLEMENTER
        task.writes, task.unmet, task.max_attempts = writes, len(needs), 2
        task.status = TaskStatus.PENDING if needs else TaskStatus.QUEUED
        self.tasks.append(task)
        self.edges += [Row(task=task, needs=one, soft=is_checker, met=False) for one in needs]

    # What the rules order.

    def add_job(self, kind, subject, run, about=""):
        self.to_land += [subject] if kind == JobKind.LAND else []

    def release(self, task):
        self.leases.pop(task, None)

    def step_aside(self, task):
        pass  # There is no line here: `test_leases.py` holds the real one to its model.

    def step_all_aside(self, run):
        pass

    # The four operations.

    def claim(self, task):
        situation = self.situation(task)
        all_ = claims.Ceiling("all", self.most_at_once - self.drawn.by_ceiling["all"], "all")
        if claims.unwanted(self, task, []) or claims.refusal(self, task, situation, [all_]):
            return None
        if not self.lease(task, task.writes):
            claims.wait(self, task, Wait.LEASE, "waits")
            return None
        nulls = (
            "deadline outcome ended_at commit usage allowed_usd allowed_tokens message_id choice"
        )
        zeros = "spent_usd spent_tokens last_ask estimated stalled asked passes_done"
        attempt = row(f"{task.id}.{task.attempts + 1}", nulls, f"{zeros} finished conflicted")
        attempt.halt, attempt.held_up_since, attempt.told = None, None, 0
        attempt.task, attempt.number, attempt.worker = task, task.attempts + 1, "w"
        attempt.ceilings, attempt.releasing = ["all"], []
        claims.start(self, attempt, situation)
        self.attempts[task].append(attempt)
        return attempt

    def heartbeat(self, attempt, news):
        reply = heartbeats.hear(SETTINGS, self.now, attempt, news, attempt.task.run.cancelling)
        budgets.book(self, attempt, news.usage)
        if attempt.deadline:
            reply.allowance = allowances.top_up(self, attempt, self.month, news.ask)
        return reply

    def finish(self, attempt, report):
        if not finishes.accept(self, attempt, report):
            return
        task, end = attempt.task, finishes.judge(attempt, report, None)
        if isinstance(end, Work):
            end = finishes.send_to_landing(self, attempt, end.changed, self.leases[task], [])
        if isinstance(end, endings.End):
            self.end(attempt, end)
        elif end:
            self.lease_late(attempt, end)

    def land(self, attempt, ending):
        if end := landings.record(self, attempt, ending):
            self.end(attempt, end)

    # What they share.

    def situation(self, task):
        return claims.Situation(
            list(self.attempts[task]), None, Providers(self.cool_downs), self.month
        )

    def lease(self, task, paths):
        if is_free := not any(overlap(paths, theirs) for theirs in self.leases.values()):
            self.leases[task] = paths
        return is_free

    def lease_late(self, attempt, paths):
        if self.lease(attempt.task, paths):
            landings.order(self, attempt)
        else:
            self.end(attempt, endings.End(Outcome.DEFERRED))

    def end(self, attempt, end):
        task = attempt.task
        endings.close(self, attempt, end, self.leases.get(task, []))
        if end.outcome != Outcome.SUCCEEDED:
            reason = endings.try_again(self, task, end, self.situation(task))
        elif not (reason := endings.objection(task)):
            self.move(task, TaskStatus.DONE, "done")
            self.follow(task, only_soft=False)
        for ended in graph.fail(self, task, reason, self.downstream(task)) if reason else ():
            self.follow(ended, only_soft=True)

    def follow(self, task, only_soft):
        theirs = [(e, e.task) for e in self.edges if e.needs is task and not e.met]
        for free in graph.release(theirs, only_soft):
            if free.status == TaskStatus.PENDING:
                graph.make_ready(self, free, "ready", None)

    def downstream(self, task):
        below = [edge.task for edge in self.edges if edge.needs is task and not edge.soft]
        return list(dict.fromkeys(t for one in below for t in (one, *self.downstream(one))))

    def end_finished_runs(self):
        while self.moved_runs:
            run, _ = self.moved_runs.popitem()
            statuses = {task.status for task in self.tasks if task.run is run}
            if run.status in OPEN_RUN and not statuses & {*IDLE, *LIVE}:
                self.move_run(run, endings.status_at_the_end(run, bool(statuses & {*UNDONE})), "")
