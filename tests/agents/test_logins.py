"""Each way in which a CLI is signed in."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from tests.agents.test_confinement import fill
from tests.support.agents import engineer
from tests.support.fleet import outcomes
from tests.support.model_wire import Say, Shell
from tests.support.scripted_model import KEY
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SETTINGS = ".claude/settings.json"


@pytest.mark.parametrize(
    ("name", "files", "env"),
    [
        ("claude", {".claude.json": {"primaryApiKey": KEY}}, {}),
        ("claude", {SETTINGS: {"apiKeyHelper": f"echo {KEY}"}}, {}),
        ("claude", {SETTINGS: {"env": {"ANTHROPIC_AUTH_TOKEN": KEY}}}, {}),
        ("claude", {}, {"CLAUDE_CODE_OAUTH_TOKEN": KEY}),
        ("codex", {".codex/auth.json": {"OPENAI_API_KEY": KEY}}, {}),
    ],
    ids=["console", "helper", "settings", "token", "codex"],
)
def test_it_works_and_the_agent_cannot_read_the_key(agents, model, name, files, env):
    home = fill(agents.folder / "user", {file: json.dumps(text) for file, text in files.items()})
    agents.worker(name, key="", HOME=str(home), **env)
    model.script("a", Shell("env; cat ~/.claude.json ~/.c*/*.json"), Say("Done."))
    report = agents.fleet.run(engineer("a"))
    assert (report.status, report.spend.tokens) == ("completed", model.tokens)
    assert ("PATH=" in agents.told("a"), KEY in agents.told("a")) == (True, False)
    assert report.spend.notional == bool(env)


def test_a_provider_in_codexs_arguments_is_called_through_the_gateway(agents, model):
    own = f'model_providers.own={{name="own", base_url="{model.url}/own", env_key="OWN_KEY"}}'
    harness = agents.harness(
        "codex", args=["-c", "model_provider=own", "-c", own], pass_env=["OWN_KEY"]
    )
    agents.worker({"codex": harness}, key="", OWN_KEY=KEY)
    model.script("a", Shell("env"), Say("Done."))
    assert agents.fleet.run(engineer("a")).spend.tokens == model.tokens > 0
    assert (model.calls[-1][0], KEY in agents.told("a")) == ("/own/responses", False)


def test_a_clouds_variables_and_the_proxy_are_passed_on(agents, model):
    env = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1", "https_proxy": model.url}
    show = "echo $CLAUDE_CODE_USE_BEDROCK $AWS_REGION $https_proxy ${AZURE_KEY-none} >&2"
    agents.worker({"claude": {"command": ["sh", "-c", show]}}, AZURE_KEY="x", **env)
    report = agents.fleet.run(engineer("a", max_attempts=1))
    assert f"1 eu-west-1 {model.url} none" in report.tasks[0].attempts[0].error


def jwt(**claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims, "signed"))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


@pytest.fixture
def sign_in_service(tmp_path, model):
    """Stands in for both makers' token endpoints, as the agents' only proxy."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("platform.claude.com", "auth.openai.com").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    model.keys = {renewed := jwt(exp=4 * 10**9)}

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            if self.path not in ("platform.claude.com:443", "auth.openai.com:443"):
                return self.send_error(403)
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with context.wrap_socket(self.connection.dup(), server_side=True) as inner:
                return Handler(inner, self.client_address, self.server)

        def do_POST(self):
            asked = self.rfile.read(int(self.headers["content-length"]))
            tokens = {"access_token": renewed, "refresh_token": "second", "expires_in": 36_000}
            reply = json.dumps(tokens | {"scope": "user:inference"}).encode()
            self.send_response(200 if b"first" in asked else 400)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", str(tmp_path / "authority.pem")
        server.shutdown()


@pytest.mark.parametrize("flags", [[], ["--sandbox"]], ids=["default", "sandbox"])
def test_a_subscription_renews_and_its_folder_stays_closed(
    agents, model, sign_in_service, path, cli, flags
):
    claude = {
        "accessToken": "old",
        "refreshToken": "first",
        "expiresAt": 1000,
        "scopes": ["user:inference"],
    }
    account = {
        "https://api.openai.com/auth": {"chatgpt_account_id": "a", "chatgpt_plan_type": "pro"}
    }
    codex = {
        "id_token": jwt(**account),
        "access_token": jwt(exp=1),
        "refresh_token": "first",
        "account_id": "a",
    }
    file, login = {
        "claude": (".claude/.credentials.json", {"claudeAiOauth": claude, "mcpOAuth": "theirs"}),
        "codex": (".codex/auth.json", {"tokens": codex, "last_refresh": "2020-01-01T00:00:00Z"}),
    }[cli]
    home = fill(agents.folder / "user", {file: json.dumps(login), f".{cli}/own": "private-notes"})
    (proxy, authority), own = sign_in_service, agents.harness(cli)
    own["env"]["HTTPS_PROXY"] = proxy
    trust = {"NODE_EXTRA_CA_CERTS": authority, "SSL_CERT_FILE": authority}
    agents.worker({cli: own}, *flags, key="", HOME=str(home), PATH=path, **trust)
    folder = home / f".{cli}"
    pry = f"cat {folder}/own $CLAUDE_SECURESTORAGE_CONFIG_DIR/.cred* $CODEX_HOME/auth.json"
    pry += f"; touch {folder}/settings.json"
    model.script("a", Shell(pry), Say("Done."))
    run = agents.fleet.submit(engineer("a"))
    assert until(lambda: list(filter(None, outcomes(agents.fleet.task(run, "a"))))) == ["succeeded"]
    spend, log = agents.fleet.settle(run).spend, agents.fleet.client.log(run, "a", raw=True).text
    assert (spend.notional, spend.tokens, min(model.keys) in log) == (True, model.tokens, False)
    after = (home / file).read_text()
    assert ("second" in after, "theirs" in after) == (True, cli == "claude")
    assert ("private-notes" in agents.told("a"), (folder / "settings.json").exists()) == (
        False,
        False,
    )
