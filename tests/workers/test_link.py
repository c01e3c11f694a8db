"""The worker's own HTTP client, against servers on loopback."""

import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from tests.support.waiting import until
from wavelease import WaveleaseError
from wavelease.api import wire
from wavelease.api.operations import work
from wavelease.errors import Code
from workers.agent.link.http_client import HttpClient
from workers.agent.link.link import Link

HERE = wire.Presence(name="w", slots=1, queues=[])


class Server(ThreadingHTTPServer):
    def __init__(self):
        self.reply, self.hang_up = (200, b'{"tenant": "t", "protocol": %d}' % wire.PROTOCOL), False
        self.seen, self.closed = [], 0
        self.before_reply = lambda: None
        super().__init__(("127.0.0.1", 0), Handler)

    def shutdown_request(self, request):
        super().shutdown_request(request)
        self.closed += 1


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.seen.append((self.client_address, self.path, self.headers["authorization"]))
        self.server.before_reply()
        self.close_connection = self.server.hang_up
        status, body = self.server.reply
        self.send_response(status)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


def test_a_connection_is_kept_and_one_that_the_server_closed_costs_no_call(server):
    link = Link(f"{server.url}/behind/a/proxy/", "wl_x")
    link.announce(HERE)
    server.hang_up = True
    link.announce(HERE)
    until(lambda: server.closed)
    assert link.announce(HERE).tenant == "t"
    first, second, third = server.seen
    assert first == second != third
    assert first[1:] == ("/behind/a/proxy/api/v1/workers", "Bearer wl_x")


def test_after_one_connection_has_gone_silent_no_other_old_one_is_tried(server):
    direct, back = HttpClient(server.url, "wl_x"), threading.Event()
    call = work.announce(HERE)
    server.before_reply = threading.Barrier(3).wait
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(direct.send, [call] * 3))
    server.before_reply = back.wait
    with pytest.raises(WaveleaseError, match="timed out"):
        direct.send(replace(call, timeout=0.05))
    back.set()
    until(lambda: len(server.seen) == 4)
    direct.send(call)
    assert server.seen[-1] not in server.seen[:-1]


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ((401, b'{"code": "unauthenticated", "detail": "no"}'), Code.UNAUTHENTICATED),
        ((502, b"<h1>Bad Gateway</h1>"), Code.UNREACHABLE),
        ((200, b"<h1>Welcome</h1>"), Code.UNREACHABLE),
    ],
)
def test_a_refusal_keeps_its_code_and_any_other_page_is_an_outage(server, reply, code):
    server.reply = reply
    with pytest.raises(WaveleaseError) as refusal:
        Link(server.url, "wl_x").announce(HERE)
    assert refusal.value.code == code


def test_a_certificate_must_be_trusted(server, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    url = server.url.replace("http:", "https:")
    with pytest.raises(WaveleaseError, match="CERTIFICATE_VERIFY_FAILED"):
        Link(url, "wl_x").announce(HERE)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert Link(url, "wl_x").announce(HERE).tenant == "t"


def test_a_proxy_is_used_but_not_for_loopback(server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.url)
    Link("http://coordinator.invalid", "wl_x").announce(HERE)
    Link(server.url, "wl_x").announce(HERE)
    paths = [path for _, path, _ in server.seen]
    assert paths == ["http://coordinator.invalid/api/v1/workers", "/api/v1/workers"]


def test_a_coordinator_of_another_version_is_refused(server):
    server.reply = 200, b'{"tenant": "t"}'

    with pytest.raises(WaveleaseError, match="Upgrade the coordinator, the policy worker and all"):
        Link(server.url, "wl_x").announce(HERE)
