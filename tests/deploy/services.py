"""Starts services, as a deployment file has them, on a `Lab`'s hosts in place of containers."""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass

from tests.support.fleet import NO_HARNESSES
from tests.support.lab import ROOT
from tests.support.repos import Repo
from tests.support.waiting import until

REMOTE = "http://git:8080/repo/.git"
GIT_LOGIN = "robot:s3cret/git@password"
GIT_CREDENTIALS = "WAVELEASE_GIT_CREDENTIALS=http://robot:s3cret%2Fgit%40password@git:8080\n"

# What the official image does before it runs its command.
_POSTGRES = """
export PGDATA=${PGDATA:-/var/lib/postgresql/data}
echo "$POSTGRES_PASSWORD" |
    initdb -NE UTF8 -U "$POSTGRES_USER" --pwfile=/dev/stdin --auth=scram-sha-256
echo 'host all all all scram-sha-256' >> $PGDATA/pg_hba.conf
printf '%s\\n' "listen_addresses = '*'" 'fsync = off' >> $PGDATA/postgresql.conf
echo "CREATE DATABASE $POSTGRES_USER" | postgres --single -F postgres
exec "$@"
"""


@dataclass
class Service:
    name: str
    image: str
    command: list
    env: dict
    uid: int
    writable: list
    probe: list | None
    """Succeeds once it is healthy. None for one that runs to its end."""
    replicas: int
    reaches: list


def new_secrets():
    return subprocess.check_output([ROOT / "dev", "secrets"], text=True) + GIT_CREDENTIALS


def dockerfile(instruction):
    """Its first use in the stage `wavelease`."""
    stage = (ROOT / "Dockerfile").read_text().partition(" AS wavelease\n")[2]
    return re.search(rf"^{instruction} (.*)", stage, re.MULTILINE)[1]


class Deployment:
    def __init__(self, lab, services, stages, token, repo):
        """`stages` are lists of names. Each is healthy before the next starts."""
        self._lab = lab
        self.hosts = {
            s.name: [lab.add(s.name, s.uid, s.writable) for _ in range(s.replicas)]
            for s in services
        }
        git, self._client = (lab.add(name, 1000, ["/data", "/tmp"]) for name in ("git", "client"))
        self.repo = Repo(shutil.copytree(repo.path, git.folder / "data/repo"))
        git.start(["python", ROOT / "tests/support/git_http.py", "/data", GIT_LOGIN])
        self._client.knows({"coordinator": self.hosts["coordinator"][0].address})
        self._client.env = {"WAVELEASE_URL": "http://coordinator:8000", "WAVELEASE_TOKEN": token}
        for stage in stages:
            started = [one for s in services if s.name in stage for one in self._start(s, git)]
            for service, host, process in started:
                _await(service, host, process)
        assert {name for stage in stages for name in stage} == set(self.hosts)

    def wavelease(self, *args):
        done = self._client.run("wavelease", *args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def submit(self, *tasks):
        plan = {"repo": REMOTE, "branch": "work", "tasks": tasks}
        (self._client.folder / "data/plan.json").write_text(json.dumps(plan))
        return self.wavelease("submit", "/data/plan.json").strip()

    def wait(self, run_id):
        return json.loads(self.wavelease("wait", run_id, "--timeout=120s", "--json"))

    def get(self, url):
        fetch = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
        return self._client.run("python", "-c", fetch, url).stdout

    def _start(self, service, git):
        for number, host in enumerate(self.hosts[service.name]):
            others = {name: self.hosts[name] for name in service.reaches}
            names = {name: them[number % len(them)].address for name, them in others.items()}
            host.knows({"git": git.address, **names})
            entrypoint, host.env = _image(service.image)
            host.env |= service.env
            yield service, host, host.start([*entrypoint, *service.command])


def _image(name):
    """Its entry point and its variables."""
    if name.startswith("postgres"):
        return ["sh", "-ec", _POSTGRES, "-"], {}
    if not name.startswith("wavelease"):
        return [], {}
    entrypoint = json.loads(dockerfile("ENTRYPOINT"))
    env = dict(pair.split("=") for pair in dockerfile("ENV").split())
    return entrypoint[entrypoint.index("--") + 1 :], env | {"WAVELEASE_HARNESSES": NO_HARNESSES}


def _await(service, host, process):
    if service.probe is None:
        assert process.wait(120) == 0
    else:
        until(
            lambda: process.poll() is not None or host.run(*service.probe).returncode == 0, 120, 0.5
        )
        assert process.poll() is None
