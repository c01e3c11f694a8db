"""A Redis with a replica and a Sentinel, all behind TLS and passwords."""

import subprocess
from urllib.parse import quote

import trustme
from redis import Redis

from tests.support.fleet import kill
from tests.support.servers import CACHE, or_skip
from tests.support.waiting import until
from wavelease.local import programs
from wavelease.local.ports import free_port, listening

PASSWORD, SENTINEL_PASSWORD = "p@ss/word", "other"


class WatchedRedis:
    def __init__(self, folder):
        self._folder = folder
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            folder / "own.pem"
        )
        self._processes = []
        login = [f"requirepass {PASSWORD}", f"masterauth {PASSWORD}", "repl-diskless-sync-delay 0"]
        self.port = self._start(login)
        self.master, self.process = self._client(self.port, PASSWORD), self._processes[0]
        self._start([*login, f"replicaof 127.0.0.1 {self.port}"])
        until(lambda: self.master.info().get("slave0", {}).get("state") == "online")
        watch = [
            f"sentinel monitor main 127.0.0.1 {self.port} 1",
            f"sentinel auth-pass main {PASSWORD}",
        ]
        watch += [
            "sentinel down-after-milliseconds main 600000",
            f"requirepass {SENTINEL_PASSWORD}",
        ]
        port = self._start(watch, "--sentinel")
        self._sentinel = self._client(port, SENTINEL_PASSWORD)
        self._trust = f"ssl_ca_certs={folder}/ca.pem"
        self.direct_url = (
            f"rediss://:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}?{self._trust}"
        )
        self.url = (
            f"rediss+sentinel://:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/main/2"
            f"?{self._trust}&sentinel_password={SENTINEL_PASSWORD}"
        )

    def allow_failover(self):
        self._sentinel.sentinel_set("main", "down-after-milliseconds", 3000)

    def close(self):
        for process in self._processes:
            kill(process)

    def _client(self, port, password):
        return Redis(
            "127.0.0.1", port, password=password, ssl=True, ssl_ca_certs=self._folder / "ca.pem"
        )

    def _start(self, lines, *flags):
        port, folder = free_port(), self._folder
        tls = ["port 0", f"tls-port {port}", "tls-replication yes", "tls-auth-clients no"]
        tls += [f"tls-{name}-file {folder}/own.pem" for name in ("cert", "key")]
        tls += [f"tls-ca-cert-file {folder}/ca.pem", "bind 127.0.0.1", f"dir {folder}"]
        (config := folder / f"{port}.conf").write_text("\n".join([*tls, *lines, ""]))
        server = (
            or_skip(lambda: programs.fetch("valkey-server>=8", CACHE / "valkey")) / "valkey-server"
        )
        self._processes.append(
            subprocess.Popen([server, config, *flags], stdout=subprocess.DEVNULL)
        )
        until(lambda: listening(port))
        return port
