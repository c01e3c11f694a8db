"""Triggers with `ci_failed`."""

from tests.coordinator.features.delivery.forges.shop import MARKS, only_github

pytestmark = MARKS


def test_a_red_commit_fires_once_when_all_its_checks_are_in(watched, forge):
    watched.add(ci_failed="main", plan={"inputs": {"commit": None, "failures": None}})
    forge.report(head := watched.shop.head(), "ci/lint", "pending")
    forge.report(head, "ci/test", "failure", "2 is not 3")
    assert watched.after() == []
    forge.report(head, "ci/lint", "success")
    assert watched.after() == ["running"]
    attempt = watched.claim()
    assert (attempt.env["INPUT_COMMIT"], attempt.source.base) == (head, "refs/heads/main")
    assert "2 is not 3" in attempt.env["INPUT_FAILURES"]
    watched.desk.finish(attempt, "deferred")
    assert watched.after(40) == ["running"]

    for name in ("later", "latest"):
        watched.shop.commit("main", f"touch {name}")
        forge.report(watched.shop.head(), "ci/test", "failure")
        watched.after(40)
    assert watched.after(40) == ["running", "skipped", "waiting"]
    watched.end_run()
    assert watched.after() == ["completed", "skipped", "running"]


@only_github
def test_its_own_fix_cannot_fire_it_again(watched, forge, desk):
    shop = watched.shop
    watched.add(ci_failed="main", plan={"deliver": "pr"})
    forge.report(shop.head(), "ci/test", "failure")
    watched.after()
    desk._runs["a"] = run = watched.run
    shop.work("a")
    shop.reaches(run, "ready")
    forge.merge(1)
    assert shop.look(run).merged_commit == shop.head()
    forge.report(shop.head(), "ci/test", "failure")
    assert watched.after() == ["completed", "skipped"]
    assert f"the work of run {run}" in watched.shown.firings[0].why
