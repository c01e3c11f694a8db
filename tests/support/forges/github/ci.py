"""Actions, other apps' check runs, and the older statuses."""

import itertools
from collections import defaultdict

WORKFLOW = ".github/workflows/ci.yml"


class Ci:
    operations = {
        "checks/list-for-ref": ("_list_check_runs", "checks=read"),
        "checks/list-annotations": ("_list_annotations", "checks=read"),
        "repos/get-combined-status-for-ref": ("_get_status", "statuses=read"),
        "actions/list-repo-workflows": ("_list_workflows", "actions=read"),
        "actions/list-workflow-runs-for-repo": ("_list_runs", "actions=read"),
        "actions/list-jobs-for-workflow-run": ("_list_jobs", "actions=read"),
        "actions/download-job-logs-for-workflow-run": ("_get_log", "actions=read"),
    }

    def __init__(self):
        self.logs, self.disabled = {}, []
        self._checks, self._runs = defaultdict(dict), defaultdict(list)
        self._jobs, self._annotations, self._numbers = {}, {}, itertools.count(1)

    def report(self, commit, name, state, said=""):
        """A name with a slash stands for a service that uses the older kind of check."""
        self._checks[commit][name] = state, said

    def run_workflow(
        self,
        commit,
        conclusion,
        path=WORKFLOW,
        event="pull_request",
        log="",
        annotation=None,
        **jobs,
    ):
        """Each call is a new run, in its own check suite. A conclusion of None is yet to come."""
        run = next(self._numbers)
        about = {"path": path, "name": "CI", "event": event, "conclusion": conclusion}
        waiting = {"status": "waiting", "conclusion": None} if conclusion == "waiting" else {}
        about |= waiting
        self._runs[commit].append({"id": run, "check_suite_id": run, **about})
        self._jobs[run] = [
            {"id": next(self._numbers), "name": name, "conclusion": end} | waiting
            for name, end in jobs.items()
        ]
        for job in self._jobs[run]:
            self.logs[job["id"]] = "".join(
                f"2000-01-01T00:00:00.0000000Z {line}\n" for line in log.split("\n")
            )
            self._annotations[job["id"]] = [annotation] * bool(annotation)

    def has_passed(self, commit, name):
        ends = {
            job["name"]: job["conclusion"]
            for run in self._runs[commit]
            for job in self._jobs[run["id"]]
        }
        return ends.get(name, self._checks[commit].get(name, [None])[0]) == "success"

    def _list_check_runs(self, commit):
        others = [
            {"name": name, "conclusion": None if state == "pending" else state}
            | {"output": {"summary": said, "annotations_count": 0}, "check_suite": {"id": 0}}
            for name, (state, said) in self._checks[commit].items()
            if "/" not in name
        ]
        # Those of older suites stay in the list, and a job says nothing in its `output`.
        jobs = [
            job
            | {"check_suite": {"id": run["id"]}, "app": {"slug": "github-actions"}}
            | {"output": {"annotations_count": len(self._annotations[job["id"]])}}
            for run in self._runs[commit]
            for job in self._jobs[run["id"]]
        ]
        return {"check_runs": others + jobs[::-1]}

    def _list_annotations(self, job):
        return self._annotations[int(job)]

    def _get_status(self, commit):
        return {
            "statuses": [
                {"context": name, "state": state, "description": said}
                for name, (state, said) in self._checks[commit].items()
                if "/" in name
            ]
        }

    def _list_workflows(self):
        return {
            "workflows": [{"path": path, "state": "disabled_manually"} for path in self.disabled]
        }

    def _list_runs(self, commit):
        return {"workflow_runs": self._runs[commit][::-1]}

    def _list_jobs(self, run):
        return {"jobs": self._jobs[int(run)]}

    def _get_log(self, job):
        return f"http://localhost:{self.server_port}/logs/{job}"
