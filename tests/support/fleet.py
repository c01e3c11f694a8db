"""A fleet of real processes, each started with the arguments that an operator would use."""

import json
import os
import signal
import sys
from pathlib import Path

import psutil

from coordinator.access import tokens
from coordinator.store import schema
from coordinator.store.database import Database
from tests.support.forking import Forked
from tests.support.guarantees import check_guarantees
from tests.support.servers import CACHE, RedisServer
from tests.support.waiting import until
from wavelease import Client, Plan
from wavelease.api.wire import TokenRequest
from wavelease.local.parts import answers
from wavelease.local.ports import free_port

WAVELEASE = str(Path(sys.executable).with_name("wavelease"))
# No test may find, let alone run, an agent CLI or a login of the developer's own.
NO_HARNESSES = '{"claude": null, "codex": null}'


def clean_environment(folder, **settings):
    """Nothing of the developer's own: no Wavelease setting, git config or home folder."""
    (folder / "user").mkdir(exist_ok=True)
    settings = {
        "home": folder / "home",
        "cache": CACHE,
        "min_free_mb": 0,
        "adaptive": False,
        "drain_grace": 0,
        "harnesses": NO_HARNESSES,
        **settings,
    }
    ours = {f"WAVELEASE_{name.upper()}": str(value) for name, value in settings.items()}
    return {"PATH": os.environ["PATH"], "HOME": str(folder / "user"), **ours}


class Fleet:
    def __init__(self, folder, database_url, redis=None, **settings):
        self.folder = folder
        self.redis = redis or RedisServer()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.database = Database(database_url)
        schema.upgrade(self.database)
        self.switch_tenant("default")
        self.database_url = database_url
        self.env = clean_environment(folder, redis_url=self.redis.url, **settings)
        self._processes = []

    def switch_tenant(self, tenant):
        self.token = self.new_token("human", tenant, admin=True)
        self._worker_token = self.new_token("worker", tenant)
        self.client = Client(self.url, self.token)

    def new_token(self, kind, tenant="default", admin=False):
        request = TokenRequest(name=os.urandom(4).hex(), kind=kind, admin=admin)
        with self.database.write() as session:
            return tokens.issue(session, "test", tenant, request).token

    def start(self, slots=4):
        self.policy = self.start_policy()
        self.coordinator = self.start_coordinator()
        self.worker = self.start_worker(slots) if slots else None
        return self

    def start_coordinator(self, port=None):
        port = port or self.port
        process = self.spawn("serve", f"--port={port}", WAVELEASE_DATABASE_URL=self.database_url)
        until(lambda: answers(port, "/readyz"))
        return process

    def start_policy(self, **env):
        return self.spawn("policy", WAVELEASE_DATABASE_URL=self.database_url, **env)

    def start_worker(self, slots=4, queues="default", *flags, **env):
        env = self.worker_environment(**env)
        process = self.spawn("worker", f"--slots={slots}", f"--queues={queues}", *flags, **env)
        with Client(self.url, self.token) as client:
            until(lambda: any(ran_on(w.name, process) for w in client.workers().items))
        return process

    def worker_environment(self, **env):
        return {"WAVELEASE_URL": self.url, "WAVELEASE_TOKEN": self._worker_token, **env}

    def spawn(self, *args, prepare=None, **env):
        log = self.folder / f"{args[0]}-{len(self._processes)}.log"
        self._processes.append(Forked(args, self.env | env, self.folder, log, prepare=prepare))
        return self._processes[-1]

    def submit(self, *tasks, **options):
        plan = json.loads(json.dumps({"tasks": tasks, **options}, default=str))
        return self.client.submit(Plan.model_validate(plan)).run_id

    def settle(self, run_id):
        return self.client.wait(run_id, timeout=150)

    def run(self, *tasks, **options):
        return self.settle(self.submit(*tasks, **options))

    def task(self, run_id, alias):
        return by_alias(self.client.status(run_id))[alias]

    def reaches(self, run_id, alias, status, saying=""):
        def there():
            task = self.task(run_id, alias)
            return task if task.status == status and saying in (task.waiting_on or "") else None

        return until(there)

    def decision(self, run_id):
        return until(lambda: self.client.decisions(run_id=run_id).items)[0]

    def check(self):
        check_guarantees(self.database)
        logs = "".join(log.read_text() for log in self.folder.glob("*.log"))
        assert "an attempt broke" not in logs
        assert "a job broke" not in logs
        assert "request broke" not in logs
        assert "raised unexpected" not in logs
        assert "Exception in ASGI application" not in logs
        assert "UnexpectedToolError" not in logs

    def close(self):
        self.client.close()
        for process in self._processes:
            kill(process)
        self.redis.close()
        self.database.close()

    def print_logs(self):
        for log in sorted(self.folder.glob("*.log")):
            print(f"--- {log.name}\n{log.read_text()[-3000:]}")


def kill(process):
    process.kill()
    process.wait()


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)


def thaw(process):
    process.send_signal(signal.SIGCONT)


def ran_on(worker_name, process):
    return worker_name.endswith(f"-{process.pid}")


def by_alias(report):
    return {task.alias: task for task in report.tasks}


def outcomes(task):
    return [attempt.outcome for attempt in task.attempts]
