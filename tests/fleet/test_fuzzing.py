"""Requests that Schemathesis makes up from the OpenAPI description. None may get a 500."""

import json
import os
import re
import secrets
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from tests.support.desk import task
from wavelease.api import wire
from workers.agent.link.link import Link

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

FLAGS = os.environ.get("FUZZ_FLAGS", "--phases=fuzzing --max-examples=2 --seed=1").split()


def test_no_request_makes_the_coordinator_fail(new_fleet, tmp_path):
    """With no worker, no made-up command is run and no target is called."""
    fleet = new_fleet(lost_after="1h", rate_limit=10_000)
    # Nor does git go to a made-up remote: each begins with a folder that is not there.
    nowhere = {"COUNT": "1", "KEY_0": f"url.{tmp_path}/nowhere/.insteadOf", "VALUE_0": ""}
    fleet.env |= {f"GIT_CONFIG_{name}": value for name, value in nowhere.items()}
    fleet.env["WAVELEASE_LOCAL_REPOS"] = "false"
    fleet.start_coordinator()
    # Schemathesis gives a description 10 s to load, and on a busy machine it takes longer to make.
    description = httpx2.get(f"{fleet.url}/openapi.json", timeout=120, trust_env=False)
    (tmp_path / "openapi.json").write_bytes(description.content)

    def fuzz(token, *flags):
        run = fleet.submit(task("a", []), task("b"))
        claim = wire.Claim(
            task_id=fleet.task(run, "a").task_id, claim_id=secrets.token_hex(), worker="w"
        )
        attempt = Link(fleet.url, fleet.token).claim(claim).assignment
        real = {"run_id": run, "attempt_id": attempt.attempt_id, "alias": "a"}
        real["name"] = "nobody"  # Or it would learn its own token's, and revoke that.
        real["decision_id"] = fleet.client.ask("Which?").decision_id
        lines = ["[parameters]", *(f"{name} = {json.dumps(value)}" for name, value in real.items())]
        (tmp_path / "schemathesis.toml").write_text("\n".join(lines))
        argv = [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json"]
        argv += [
            f"--url={fleet.url}",
            "--request-timeout=120",
            "--checks=not_a_server_error",
            *FLAGS,
        ]
        argv += ["--suppress-health-check=all", "--no-color", *flags]
        argv += [f"--header=Authorization: Bearer {token or attempt.token}"]
        done = subprocess.run(argv, cwd=tmp_path, env={}, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr
        assert re.search(r"[1-9]\d* generated", done.stdout)
        print(done.stdout[-1000:])

    fuzz(fleet.token, "--exclude-tag=agents")
    fuzz(None, "--include-tag=agents")  # This also shows that the first kept its token.
