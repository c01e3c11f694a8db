"""A desk whose runs are delivered for real to a bare repository, while the test does the tasks."""

from sqlalchemy import select

from coordinator.engine.rules.landings import Ending
from coordinator.features.delivery import control, queue
from coordinator.store.tables import JobKind, Run, Task
from tests.support.desk import task
from wavelease.api.report import Finding, Outcome
from wavelease.api.wire import ApproveRequest
from workers.git.mirrors import Mirrors
from workers.git.trusted import trusted_git
from workers.policy.delivery.deliverer import Deliverer
from workers.policy.diffs import read_diff
from workers.policy.forges import Forges
from workers.policy.triggers.watcher import Watcher

DAY = 24 * 3600


class Shop:
    def __init__(self, desk, remote, folder):
        self.desk = desk
        self.remote = remote
        self.location = remote
        folder.mkdir()
        mirrors = Mirrors(folder, trusted_git(folder, desk.backend.settings))
        deliverer = Deliverer(desk.backend, mirrors, forges := Forges(desk.backend.settings.forges))
        desk.handlers[JobKind.TRIGGER] = lambda _, job: Watcher(desk.backend, forges).watch(job)
        desk.handlers[JobKind.READ_DIFF] = lambda backend, job: read_diff(backend, mirrors, job)
        desk.handlers[JobKind.DELIVER] = lambda _, job: deliverer.deliver(job)
        desk.handlers[JobKind.CLEAR_BATCH] = lambda _, job: deliverer.clear_batch(job)

    def submit(self, name, *more, writes=None, **options):
        """A run whose first task has its name, and writes the file of that name."""
        options = {"run_id": name, "repo": self.location, "deliver": "merge", **options}
        self.desk.submit(task(name, writes), *more, **options)
        self.desk.settle()

    def worked(self, name, *more, **options):
        self.submit(name, *more, **options)
        return self.work(name)

    def work(self, alias, path=None):
        """Returns the commit that lands."""
        attempt, path = self.desk.claim(alias), path or alias
        branch, base = attempt.source.branch, attempt.source.base
        self.commit(branch, f"echo {alias} >> {path}", base)
        self.desk.finish(attempt, changed=[path])
        commit = self.head(branch)
        self.desk.land(
            attempt,
            Ending(Outcome.SUCCEEDED, commit, contains=tuple(attempt.landed), is_head=True),
        )
        self.desk.settle()
        return commit

    def commit(self, branch, script, base):
        if not self.remote.refs(f"refs/heads/{branch}"):
            self.remote.git("branch", branch, base)
        self.remote.on_branch(branch, script)

    def check(self, alias, verdict="PASS", finding=None):
        attempt = self.desk.claim(alias)
        start = attempt.commit or self.head(attempt.source.branch)
        findings = [Finding(severity="P1", text=finding)] if finding else []
        self.desk.finish(attempt, verdict=verdict, start=start, findings=findings)
        self.desk.settle()
        return attempt

    def open_gates(self):
        """Each as its run and its task."""
        waiting = (
            select(Run.run_id, Task.alias)
            .join(Task)
            .where(Task.purpose == "gate", Task.status == "queued")
        )
        with self.desk.backend.database.read() as session:
            return session.execute(waiting).all()

    def gate(self):
        """Runs the open one, which fails on a file named `bad`. Returns the files that it saw."""
        ((run, alias),) = self.open_gates()
        attempt = self.desk.claim(alias, run_id=run)
        files = self.remote.files(attempt.commit) - {"README"}
        self.desk.finish(
            attempt, verdict="FAIL" if "bad" in files else "PASS", start=attempt.commit
        )
        self.desk.settle()
        return files

    def stages(self, runs):
        return [self.delivery(run).stage for run in runs]

    def head(self, branch="main"):
        return self.remote.git("rev-parse", branch)

    def delivery(self, run_id):
        return self.desk.report(run_id).delivery

    def latest(self, run_id):
        """The task that was added last."""
        return self.desk.report(run_id).tasks[-1]

    def look(self, run_id):
        self.desk.do(control.refresh, run_id)
        self.desk.settle()
        return self.delivery(run_id)

    def approve(self, *run_ids, settle=True):
        ids = [self.delivery(run_id).approval for run_id in run_ids]
        self.desk.do(queue.approve, ApproveRequest(decision_ids=ids))
        if settle:
            self.desk.settle()

    def said(self, run_id):
        return "\n".join(event.message for event in self.desk.events(run_id))
