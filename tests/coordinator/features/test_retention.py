from contextlib import closing
from datetime import timedelta

from sqlalchemy import select

from coordinator.app import create_backend
from coordinator.engine.core import jobs
from coordinator.engine.reconcile import Reconciler
from coordinator.features import retention
from coordinator.features.runs import answers
from coordinator.store.tables import Attempt, Decision, Job, JobKind, LogChunk, Run, Scope
from tests.support.desk import UNWATCHED, task
from wavelease.api.decisions import DecisionRequest
from wavelease.api.wire import GcRequest


def age(desk, days):
    with desk.backend.database.write() as session:
        for table, column in ((Run, "ended_at"), (Attempt, "ended_at"), (Decision, "closed_at")):
            for row in session.scalars(select(table)):
                if moment := getattr(row, column):
                    setattr(row, column, moment - timedelta(days=days))


def after_a_while(desk):
    """The runs that are left once the schedule and the policy worker have done their part."""
    with closing(create_backend(desk.backend.settings)) as started_anew:
        Reconciler(started_anew).tick()
    for job_id in desk.rows(select(Job.id).filter_by(kind=JobKind.REMOVE_RUN)):
        retention.remove_run(desk.backend, jobs.take(desk.backend, job_id))
    return set(desk.rows(select(Run.run_id)))


def test_runs_go_by_themselves_after_the_retention_period_with_all_that_is_theirs(desk):
    desk.submit(task("a"), run_id="old", workspace=None)
    desk.complete("a", log="printed")
    desk.submit(task("b"), run_id="open")
    for question in ("Answered?", "Open?"):
        desk.do(answers.ask, DecisionRequest(question=question))
    desk.answer(text="yes")
    age(desk, 29)
    assert after_a_while(desk) == {"old", "open"}
    age(desk, 2)
    assert after_a_while(desk) == {"open"}
    assert (desk.rows(select(LogChunk)), desk.rows(select(Decision.question))) == ([], ["Open?"])
    assert "run old" not in desk.rows(select(Scope.name))
    assert desk.redis.client.keys("wavelease:leases:*") == []


def test_gc_never_drops_unlanded_work_that_is_younger_than_the_retention_period(desk, repo):
    for alias in ("clean", "failed"):
        desk.submit(task(alias, max_attempts=1), run_id=alias, repo=repo, **UNWATCHED)
    desk.complete("clean")
    desk.complete("failed", outcome="failed", changed=["failed"])
    age(desk, 2)
    for dry_run, left in ((True, {"clean", "failed"}), (False, {"failed"})):
        collected = desk.do(retention.collect, GcRequest(older_than="1d", dry_run=dry_run))
        assert (collected.runs, collected.kept) == (["clean"], ["failed"])
        assert after_a_while(desk) == left
    age(desk, 29)
    assert desk.do(retention.collect, GcRequest()).runs == ["failed"]
