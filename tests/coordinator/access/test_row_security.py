"""PostgreSQL confines a query that forgets its tenant."""

import secrets
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text
from sqlalchemy.exc import ProgrammingError

from coordinator import tenancy
from coordinator.access import tenants, tokens
from coordinator.access.principal import Principal
from coordinator.engine.lifecycle import transaction
from coordinator.features.runs import submit
from coordinator.store import schema
from coordinator.store.database import Database
from coordinator.store.tables import Row
from coordinator.views import history
from tests.support.desk import task
from tests.support.visitor import Visitor
from wavelease import Client, Plan, WaveleaseError
from wavelease.api.wire import TenantRequest, TokenRequest


@pytest.mark.parametrize("rights", ["SUPERUSER", "CREATEROLE", "NOCREATEROLE"])
def test_a_raw_query_sees_and_changes_only_its_tenants_rows(postgres, rights):
    url, user = postgres.new_database(), f"user_{secrets.token_hex(4)}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE USER {user} {rights}")
        admin.execute(f"ALTER DATABASE {admin.info.dbname} OWNER TO {user}")
    with closing(Database(url.replace("//wavelease@", f"//{user}@"))) as database:
        for _ in range(2):
            schema.upgrade(database)
        with database.write() as session:
            for tenant in ("default", "other"):
                tokens.issue(session, "test", tenant, TokenRequest(name=tenant, kind="human"))
        with tenancy.confined_to("other"):
            with database.write() as session:
                assert session.scalars(text("SELECT name FROM tokens")).all() == ["other"]
                assert session.execute(text("UPDATE tokens SET admin = true")).rowcount == 1
                bypasses = "SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = user"
                assert session.scalar(text(bypasses)) is False
                assert unguarded_tables(session) == ["ticks"]
            with pytest.raises(ProgrammingError, match="row-level"), database.write() as session:
                session.execute(text("UPDATE tokens SET tenant = 'default'"))
        with database.read() as session:
            assert session.scalar(text("SELECT count(*) FROM tokens")) == 2


def unguarded_tables(session):
    active = text("SELECT row_security_active(:name)")
    return [name for name in Row.metadata.tables if not session.scalar(active, {"name": name})]


@pytest.mark.parametrize("desk", ["postgresql"], indirect=True)
def test_each_door_confines_its_callers_queries(served, desk, monkeypatch):
    desk.submit(task("a"))
    seen, real = [], history.list_runs

    def forgetful(backend, *args):
        with backend.database.read() as session:
            seen.append(session.scalar(text("SELECT count(*) FROM runs")))
        return real(backend, *args)

    monkeypatch.setattr(history, "list_runs", forgetful)
    token = desk.do(tokens.create, TokenRequest(name="x", kind="human", tenant="other")).token
    with Client(served.url, token) as client:
        client.runs()
    served.door(token, "director").runs_read(select="list")
    Visitor(desk, token=token).html("/history")
    served.client().runs()
    assert seen == [0, 0, 0, 1]


@pytest.mark.every_variant
def test_a_tenant_is_kept_to_its_repositories_and_cannot_change_that(desk, repo):
    desk.do(tenants.put, TenantRequest(name="team", repositories=["https://127.0.0.1:1/team"]))
    admin = Principal("team", "human", "admin", admin=True)
    with pytest.raises(WaveleaseError, match="Only an admin of the tenant default"):
        desk.do(tenants.put, TenantRequest(name="team"), who=admin)
    others = [f"https://127.0.0.1:1/{path}/x" for path in ("teams", "team/../other", "team/%2e%2e")]
    for place in (str(repo), *others):
        with pytest.raises(WaveleaseError, match="may work only on"):
            desk.do(submit.submit, Plan(repo=place, tasks=[task("a")]), who=admin)
    hosted = Plan(repo="https://127.0.0.1:1/team/x.git", dispatch="host", tasks=[task("a")])
    assert desk.do(submit.submit, hosted, who=admin).status == "running"


@pytest.mark.every_variant
def test_a_new_tenant_may_use_none_of_the_fleets_logins(desk, repo, git_daemon):
    repo.commit({".wavelease/agents.yaml": "agents: {private: {role: checker}}"})
    desk.do(tenants.put, TenantRequest(name="team"))
    member, url = Principal("team", "human", "member"), git_daemon(repo)
    with pytest.raises(WaveleaseError, match="wavelease tenant set team --repo URL"):
        desk.do(submit.submit, Plan(repo=url, tasks=[task("a")]), who=member)
    hosted = Plan(repo=url, dispatch="host", tasks=[task("a")])
    assert "could not be looked for" in str(desk.do(submit.submit, hosted, who=member).warnings)
    assert desk.do(submit.submit, hosted).warnings == []


@pytest.mark.parametrize("desk", ["postgresql"], indirect=True)
def test_the_policy_leaves_a_claim_its_index(desk):
    desk.submit(*(task(f"t{number}", []) for number in range(200)))
    task_id = desk.task("t199").task_id
    desk.backend.database.close()  # A new connection has counted nothing yet.
    rows_read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = "
    with desk.backend.database.write("default") as session:
        assert session.execute(transaction._LOCK_AROUND, {"tenant": "default", "id": task_id}).all()
        assert session.connection().exec_driver_sql(f"{rows_read}'tasks'").scalar() < 5
