import json
import shutil
import subprocess
from graphlib import TopologicalSorter

import pytest

from tests.deploy.services import REMOTE, Deployment, Service, dockerfile, new_secrets
from tests.support.desk import task
from tests.support.lab import ROOT
from tests.support.servers import tool
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture
def config(tmp_path):
    """Has Compose itself read the file, beside this `.env`."""
    (program,) = tool("docker-compose").parent.glob("**/docker-compose")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)

    def read(secrets):
        (tmp_path / ".env").write_text(secrets)
        argv = [program, "config", "--format=json"]
        return subprocess.run(argv, cwd=tmp_path, env={}, capture_output=True, text=True)

    return read


def as_service(name, spec, everyone):
    kind, *test = spec.get("healthcheck", {}).get("test", [None])
    volumes = [volume["target"] for volume in spec.get("volumes", [])]
    return Service(
        name=name,
        image=spec.get("image", f"wavelease-{name}"),
        command=[word.replace("$$", "$") for word in spec["command"]],
        env=spec["environment"],
        uid=int(spec.get("user") or dockerfile("USER")),
        writable=sorted({"/tmp", "/data", "/home/wavelease", *volumes}),
        probe={"CMD": test, "CMD-SHELL": ["sh", "-c", *test], None: None}[kind],
        replicas=spec.get("scale", 1),
        reaches=[n for n, other in everyone.items() if other["networks"].keys() & spec["networks"]],
    )


def in_stages(specs):
    order = TopologicalSorter({name: spec.get("depends_on", {}) for name, spec in specs.items()})
    order.prepare()
    while stage := order.get_ready():
        yield stage
        order.done(*stage)


def test_there_is_no_default_password_and_workers_get_nothing_of_the_databases(config):
    secrets = new_secrets().splitlines()
    assert not set(secrets[:-1]) & set(new_secrets().splitlines())
    for missing in secrets[:-1]:
        refused = config("\n".join(line for line in secrets if line != missing))
        assert (refused.returncode, "./dev secrets" in refused.stderr) == (1, True)

    services = json.loads(config("\n".join(secrets)).stdout)["services"]
    assert "postgres" not in as_service("worker", services["worker"], services).reaches
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] not in str(services["worker"])
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", [])} == {
        "127.0.0.1"
    }
    built = [spec.get("image", name) for name, spec in services.items() if "build" in spec]
    assert len(built) == len(set(built))


def test_its_services_finish_a_run_though_a_worker_is_cut_off_in_mid_task(config, lab, repo):
    specs = json.loads(config(new_secrets()).stdout)["services"]
    services = [as_service(name, spec, specs) for name, spec in specs.items()]
    token = specs["coordinator"]["environment"]["WAVELEASE_ADMIN_TOKEN"]
    fleet = Deployment(lab, services, list(in_stages(specs)), token, repo)

    hang = "[ $WAVELEASE_ATTEMPT = 2 ] || { touch here; sleep 600; }"
    pry = f"env; git config --list; git ls-remote {REMOTE} 2>&1; true"
    run = fleet.submit(task("a", run=f"hostname > a; {hang}"), task("pry", after=["a"], run=pry))
    (cut,) = until(
        lambda: [h for h in fleet.hosts["worker"] if any(h.folder.glob("**/checkout/here"))]
    )
    (other,) = set(fleet.hosts["worker"]) - {cut}
    lab.plug(cut, "down")
    a, pried = fleet.wait(run)["tasks"]
    assert [attempt["outcome"] for attempt in a["attempts"]] == ["lost", "succeeded"]
    assert "could not read Username" in pried["result"]
    assert "s3cret" not in pried["result"]

    lab.plug(cut, "up")
    saved = f"refs/wavelease/attempts/{a['attempts'][0]['attempt_id']}"
    until(lambda: fleet.repo.refs(saved))
    assert [fleet.repo.read(ref, "a") for ref in (saved, "work")] == [cut.name, other.name]
    assert fleet.repo.landed("work") == ["a"]

    lines = (other.folder / "log").read_text().splitlines()
    started = [entry for entry in map(json.loads, lines) if entry["event"] == "started"]
    assert (started[0]["run_id"], started[0]["attempt_id"]) == (run, a["attempts"][1]["attempt_id"])
