"""Someone with a token of their own, and one trigger named `t`."""

import json

from sqlalchemy import select

from coordinator.access import tokens
from coordinator.engine.core import jobs
from coordinator.features.triggers import control
from coordinator.store.tables import Job, JobKind
from tests.support.desk import UNWATCHED, task
from wavelease import WaveleaseError
from wavelease.api.triggers import FireRequest, TriggerRequest
from wavelease.api.wire import TokenRequest
from wavelease.plan import loader
from workers.policy.triggers.watcher import Watcher

DAY = 24 * 3600


def token_for(desk, name, **fields):
    return desk.do(tokens.create, TokenRequest(name=name, kind="human", **fields)).token


def person(desk, name, **fields):
    return tokens.authenticate(desk.backend, token_for(desk, name, **fields))


class Keeper:
    def __init__(self, desk, forges, shop=None):
        self.desk, self.shop, self.token = desk, shop, token_for(desk, "keeper")
        self.who = tokens.authenticate(desk.backend, self.token)
        self.watcher = Watcher(desk.backend, forges)
        desk.handlers[JobKind.TRIGGER] = self._watch

    def add(self, *tasks, name="t", plan=(), **request):
        options = {**UNWATCHED, **({"repo": self.shop.location} if self.shop else {}), **dict(plan)}
        text = json.dumps({"tasks": tasks or [task("a", max_attempts=1)], **options}, default=str)
        request = TriggerRequest(name=name, plan=loader.load(text.encode()), **request)
        return self.desk.do(control.add, request, who=self.who)

    def job_of_a_dead_worker(self):
        (id_,) = self.desk.rows(select(Job.id).filter_by(kind=JobKind.TRIGGER))
        jobs.give_back(self.desk.backend, [id_])
        return jobs.take(self.desk.backend, id_)

    def _watch(self, backend, job):
        try:
            self.watcher.watch(job)
        except WaveleaseError as error:  # As the policy worker does.
            if error.code != "not_found":
                raise
            jobs.finish(backend, job)

    def do(self, operation, *args):
        return self.desk.do(operation, "t", *args, who=self.who)

    def fire(self, **inputs):
        return self.do(control.fire, FireRequest(inputs=inputs)).run_id

    def after(self, seconds=100):
        """Returns the outcomes of its firings, the oldest first."""
        self.desk.age(seconds)
        self.desk.settle()
        return [firing.outcome for firing in reversed(self.shown.firings)]

    @property
    def shown(self):
        return self.do(control.show)

    @property
    def run(self):
        """The latest."""
        return next(firing.run_id for firing in self.shown.firings if firing.run_id)

    def claim(self, alias="a"):
        return self.desk.claim(alias, run_id=self.run)

    def end_run(self, outcome="succeeded", **fields):
        self.desk.finish(self.claim(), outcome, **fields)
        self.desk.settle()
