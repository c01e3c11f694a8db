"""A real Kubernetes API server on loopback. It has no nodes, so it runs nothing."""

import secrets
import subprocess

import trustme

from tests.support.fleet import kill
from tests.support.servers import tool
from tests.support.waiting import until
from wavelease.local.ports import free_port


def kubectl(folder, *args, stdin=None):
    argv = [tool("kubernetes-client") / "kubectl", *args]
    env = {"HOME": str(folder)}  # So that it finds no cluster of the developer's own.
    return subprocess.run(argv, input=stdin, env=env, capture_output=True, text=True)


class ApiServer:
    def __init__(self, folder):
        self._folder = folder
        etcd, apiserver = tool("etcd") / "etcd", tool("kubernetes-server") / "kube-apiserver"
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        port, token, key = free_port(), secrets.token_hex(), folder / "key.pem"
        (folder / "tokens.csv").write_text(f"{token},test,1,system:masters\n")
        trustme.CA().private_key_pem.write_to_path(key)
        self._login = [f"--server=https://127.0.0.1:{port}", f"--token={token}"]
        self._login.append(f"--certificate-authority={folder}/apiserver.crt")
        store = {
            "data-dir": folder / "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
        }
        server = {
            "etcd-servers": clients,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": folder / "tokens.csv",
            "service-account-issuer": "test",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.96.0.0/24",
        }
        self._processes = [self._start(etcd, store), self._start(apiserver, server)]

    def wait(self):
        until(lambda: self.kubectl("get", "--raw=/readyz").returncode == 0, pause=0.5)

    def kubectl(self, *args, stdin=None):
        return kubectl(self._folder, *self._login, *args, stdin=stdin)

    def apply(self, manifests):
        flags = ("--server-side", "--warnings-as-errors", "--filename=-")
        return self.kubectl("apply", *flags, stdin=manifests)

    def close(self):
        for process in self._processes:
            kill(process)

    def _start(self, program, options):
        argv = [program, *(f"--{name}={value}" for name, value in options.items())]
        with (self._folder / f"{program.name}.log").open("w") as log:
            return subprocess.Popen(argv, env={}, stdout=log, stderr=log)
