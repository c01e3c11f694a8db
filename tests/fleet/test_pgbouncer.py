"""A fleet behind a real PgBouncer in transaction mode."""

import os
import shutil
import subprocess

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support.desk import task
from tests.support.fleet import kill, outcomes
from tests.support.waiting import until
from wavelease.local.ports import free_port, listening

pytestmark = pytest.mark.slow

POOL = 3


@pytest.fixture
def pooled_url(postgres, tmp_path):
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("PgBouncer is not on PATH; on Debian, `apt-get install pgbouncer`")
    port, target = free_port(), conninfo_to_dict(postgres.new_database())
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\nfleet = {' '.join(f'{name}={target[name]}' for name in target)}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {POOL}\n"
    )
    as_user = ["--user", "nobody"] if os.geteuid() == 0 else []
    pooler = subprocess.Popen([program, *as_user, tmp_path / "pgbouncer.ini"])
    until(lambda: listening(port) or pooler.poll())
    yield f"postgresql://fleet@127.0.0.1:{port}/fleet"
    kill(pooler)


def test_no_transaction_fails_and_no_setting_reaches_another_client(
    pooled_url, new_fleet, repo, tmp_path
):
    fleet = new_fleet(pooled_url).start()
    tasks = [task(f"t{n}", run=f"echo > t{n}") for n in range(12)]

    report = fleet.run(*tasks, repo=repo, budget={"usd": 1})

    assert [outcomes(one) for one in report.tasks] == [["succeeded"]] * 12
    logs = "".join(log.read_text() for log in tmp_path.glob("*.log"))
    assert [words for words in ("could not", "unavailable", "prepared") if words in logs] == []
    fleet.switch_tenant("other")
    assert fleet.client.runs().items == []
    for part in (fleet.coordinator, fleet.policy):
        kill(part)
    others = [psycopg.connect(pooled_url) for _ in range(POOL)]
    changed = "SELECT name FROM pg_settings WHERE source = 'session' AND name != 'application_name'"
    tenant = "coalesce(current_setting('wavelease.tenant', true), '')"
    ours = f"SELECT current_user = session_user, {tenant}"
    for other in others:  # Each keeps its transaction open, and so has a connection of its own.
        assert (other.execute(changed).fetchall(), other.execute(ours).fetchone()) == (
            [],
            (True, ""),
        )
    for other in others:
        other.close()
