import base64
import re
import shutil
from contextlib import closing

import pytest
import yaml

from tests.deploy.api_server import ApiServer, kubectl
from tests.deploy.services import Deployment, Service, new_secrets
from tests.support.desk import task
from tests.support.lab import ROOT
from wavelease.base.durations import parse_duration

pytestmark = pytest.mark.slow


@pytest.fixture
def build(tmp_path):
    folder = shutil.copytree(ROOT / "k8s", tmp_path / "k8s")
    (folder / "overlays/trial/secrets.env").write_text(new_secrets())

    def objects(name):
        built = kubectl(tmp_path, "kustomize", folder / name)
        assert (built.returncode, built.stderr) == (0, "")
        return list(yaml.safe_load_all(built.stdout))

    return objects


def of_kind(objects, *kinds):
    return {one["metadata"]["name"]: one for one in objects if one["kind"] in kinds}


def pods(objects):
    workloads = of_kind(objects, "Deployment", "StatefulSet")
    return {name: one["spec"]["template"] for name, one in workloads.items()}


def selects(selector, pod):
    labels = pod["metadata"]["labels"]
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        (labels.get(rule["key"]) in rule["values"]) == (rule["operator"] == "In")
        for rule in selector.get("matchExpressions", [])
    )


def allowed(objects, source, target, port):
    """Whether the NetworkPolicies let one pod reach another, taking any address for the other's."""
    specs = [policy["spec"] for policy in of_kind(objects, "NetworkPolicy").values()]
    ends = (("Egress", "to", source, target), ("Ingress", "from", target, source))
    for way, peers, here, there in ends:
        binding = [s for s in specs if way in s["policyTypes"] and selects(s["podSelector"], here)]
        rules = [rule for spec in binding for rule in spec.get(way.lower(), [])]
        if binding and not any(
            port in [one["port"] for one in rule["ports"]]
            and any(
                "ipBlock" in peer or ("podSelector" in peer and selects(peer["podSelector"], there))
                for peer in rule.get(peers, [{"podSelector": {}}])
            )
            for rule in rules
        ):
            return False
    return True


def reached_by(objects, pod):
    return [
        name
        for name, service in of_kind(objects, "Service").items()
        for target in pods(objects).values()
        if selects({"matchLabels": service["spec"]["selector"]}, target)
        and allowed(objects, pod, target, service["spec"]["ports"][0]["port"])
    ]


def environment(objects, container):
    def value(variable):
        if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
            secret = of_kind(objects, "Secret")[reference["name"]]
            data = ({reference["key"]: ""} if reference.get("optional") else {}) | secret["data"]
            return base64.b64decode(data[reference["key"]]).decode()
        return variable["value"]

    return {variable["name"]: value(variable) for variable in container["env"]}


def as_service(objects, name, pod):
    (container,) = pod["spec"]["containers"]
    probe = container.get("startupProbe") or container["readinessProbe"]
    url = "http://127.0.0.1:{port}{path}".format(**probe["httpGet"]) if "httpGet" in probe else None
    get = ["python", "-c", f"import urllib.request as r; r.urlopen('{url}')"]
    mounts = [mount["mountPath"] for mount in container.get("volumeMounts", [])]
    read_only = container["securityContext"].get("readOnlyRootFilesystem")
    return Service(
        name=name,
        image=container["image"],
        command=container["args"],
        env=environment(objects, container),
        uid=pod["spec"]["securityContext"]["runAsUser"],
        writable=mounts if read_only else ["/tmp", *mounts],
        probe=get if url else probe["exec"]["command"],
        replicas=of_kind(objects, "Deployment", "StatefulSet")[name]["spec"]["replicas"],
        reaches=reached_by(objects, pod),
    )


def test_an_api_server_accepts_the_manifests_at_the_restricted_level(build, tmp_path):
    with closing(ApiServer(tmp_path)) as server:
        server.wait()
        for name in ("base", "overlays/keda", "overlays/trial"):
            built_in = [one for one in build(name) if "keda.sh" not in one["apiVersion"]]
            applied = server.apply(yaml.dump_all(built_in))
            assert applied.returncode == 0, applied.stderr
        as_root = yaml.dump_all(built_in).replace("runAsNonRoot: true", "runAsNonRoot: false")
        assert "PodSecurity" in server.apply(as_root).stderr


def test_workers_are_kept_from_the_database_and_have_time_to_drain(build):
    objects = build("overlays/trial")
    worker, anywhere = pods(objects)["worker"], {"metadata": {"labels": {}}}
    assert sorted(reached_by(objects, worker)) == ["coordinator", "redis"]
    egress = [of_kind(objects, "NetworkPolicy")["worker"]]
    assert [allowed(egress, worker, anywhere, port) for port in (443, 5432)] == [True, False]
    env = environment(objects, worker["spec"]["containers"][0])
    assert "WAVELEASE_DATABASE_URL" not in env
    drain = parse_duration(env["WAVELEASE_DRAIN_GRACE"])
    assert worker["spec"]["terminationGracePeriodSeconds"] >= drain + 45


def test_the_trials_pods_finish_a_run_and_give_what_keda_and_the_alerts_read(build, lab, repo):
    objects = build("overlays/trial")
    services = {name: as_service(objects, name, pod) for name, pod in pods(objects).items()}
    stages = [["postgres", "redis"], ["coordinator", "policy", "worker", "flower"]]
    token = services["coordinator"].env["WAVELEASE_ADMIN_TOKEN"]
    fleet = Deployment(lab, list(services.values()), stages, token, repo)
    run = fleet.submit(task("a", run="echo x > a"), task("b", after=["a"], run="cp a b"))
    assert (fleet.wait(run)["status"], fleet.repo.landed("work")) == ("completed", ["a", "b"])

    (trigger,) = of_kind(build("overlays/keda"), "ScaledObject")["worker"]["spec"]["triggers"]
    metrics = fleet.get(trigger["metadata"]["url"].replace(".wavelease", ""))
    assert f"\n{trigger['metadata']['valueLocation']} 0.0\n" in metrics
    assert f"--slots={trigger['metadata']['targetValue']}" in services["worker"].command
    watched = set(re.findall(r"wavelease_\w+", (ROOT / "examples/alerts.yml").read_text()))
    assert watched <= set(re.findall(r"^wavelease_\w+", metrics, re.MULTILINE))
