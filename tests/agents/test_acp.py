"""What the real OpenCode needs beyond the protocol."""

import sys

import httpx2
import psutil
import pytest

from tests.support.agents import engineer
from tests.support.fleet import outcomes
from tests.support.model_wire import Say, Shell

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

LOSES_THE_FIRST_OPENING = """
import json, subprocess, sys
agent = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, bufsize=0)
faults = [{"code": -32603, "message": "Internal error: OpenCode service failure"}]
for line in sys.stdin.buffer:
    call = json.loads(line)
    if call.get("method") == "session/new" and faults:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "error": faults.pop()}), flush=True)
    else:
        agent.stdin.write(line)
"""


def test_a_lost_opening_costs_no_attempt_and_the_agents_own_server_serves_no_stranger(
    agents, model, gates, tallies
):
    own = agents.harness("opencode")
    (between := tallies / "opencode").write_text(f"#!{sys.executable}\n{LOSES_THE_FIRST_OPENING}")
    between.chmod(0o755)
    agents.worker({"opencode": own | {"command": [str(between), *own["command"]]}})
    tells = f"{gates.hold('working')}; echo is=$OPENCODE_SERVER_PASSWORD"
    model.script("a", Shell(tells), Say("Done."))
    run = agents.fleet.submit(engineer("a", writes=[], agent="explore", max_attempts=1))
    command = psutil.Process(gates.reached("working"))

    opencode = next(one for one in command.parents() if one.cmdline()[:1] == own["command"])
    [port] = {one.laddr.port for one in opencode.net_connections() if one.status == "LISTEN"}
    assert httpx2.get(f"http://127.0.0.1:{port}/session", timeout=60).status_code == 401
    gates.release("working")
    assert outcomes(agents.fleet.settle(run).tasks[0]) == ["succeeded"]
    assert "is=***" in agents.fleet.client.log(run, "a").text
