"""PostgreSQL's own check that a transaction for one tenant touches no other's rows.

It follows the tables in the code, so it is set up after each migration and not by one.
"""

from psycopg import sql
from sqlalchemy import Connection, text

from coordinator.store.tables import Row, Tenant
from wavelease.errors import Code, WaveleaseError

_POLICY = "own_tenant"
# With no tenant set, the user that logged in sees all rows, and the confined role sees none.
_OWN = (
    "{0} = coalesce(nullif(current_setting('wavelease.tenant', true), ''), "
    "CASE WHEN current_user = session_user THEN {0} END)"
)
_ROLE = "left(session_user, 56) || '_tenant'"
_USABLE_ROLE = text(
    f"SELECT rolname FROM pg_roles WHERE rolname = {_ROLE} AND NOT (rolsuper OR rolbypassrls) AND "
    "pg_has_role(oid, CASE WHEN current_setting('server_version_num')::int < 160000 "
    "THEN 'MEMBER' ELSE 'SET' END)"
)
_LOGIN = text(
    f"SELECT {_ROLE}, rolsuper OR rolcreaterole, rolsuper OR rolbypassrls, "
    f"EXISTS (SELECT FROM pg_roles WHERE rolname = {_ROLE}), current_schema() "
    "FROM pg_roles WHERE rolname = session_user"
)
_TABLE = text(
    "SELECT relrowsecurity, relforcerowsecurity, "
    "EXISTS (SELECT FROM pg_policy WHERE polrelid = pg_class.oid AND polname = :policy), "
    "has_table_privilege(coalesce(:role, session_user), oid, 'DELETE'), "
    "CASE WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = pg_class.oid AND attname = 'id') "
    "THEN pg_get_serial_sequence(quote_ident(relname), 'id') END "
    "FROM pg_class WHERE oid = to_regclass(quote_ident(:name))"
)


def role_of(connection: Connection) -> str | None:
    role: str | None = connection.scalar(_USABLE_ROLE)
    return role


def establish(connection: Connection) -> None:
    """Changes only what is missing, as altering a table would hold up a fleet that is at work.

    A user that cannot have a role is confined itself, though it owns the tables.
    """

    def run(statement: str, *names: str) -> None:
        composed = sql.SQL(statement).format(*map(sql.Identifier, names))
        connection.exec_driver_sql(composed.as_string().replace("%", "%%"))

    wanted, may_create, bypasses, exists, schema = connection.execute(_LOGIN).one()
    if may_create and not exists:
        run("CREATE ROLE {} NOLOGIN NOBYPASSRLS", wanted)
        run("GRANT {} TO SESSION_USER", wanted)
    if (role := role_of(connection)) is None and bypasses:
        raise WaveleaseError(
            Code.INVALID_SETTINGS,
            "The database's user bypasses row-level security. As a superuser, run: "
            f'CREATE ROLE "{wanted}" NOBYPASSRLS; and GRANT it to that user.',
        )
    for table in Row.metadata.sorted_tables:
        about = {"name": table.name, "policy": _POLICY, "role": role}
        enabled, forced, has_policy, granted, sequence = connection.execute(_TABLE, about).one()
        if role and not granted:
            run("GRANT USAGE ON SCHEMA {} TO {}", schema, role)
            run("GRANT SELECT, INSERT, UPDATE, DELETE ON {} TO {}", table.name, role)
            if sequence:
                run(f"GRANT USAGE ON SEQUENCE {sequence} TO {{}}", role)
        column = "name" if table is Tenant.__table__ else "tenant"
        if column not in table.columns:
            continue
        if not enabled:
            run("ALTER TABLE {} ENABLE ROW LEVEL SECURITY", table.name)
        if not (role or forced):
            run("ALTER TABLE {} FORCE ROW LEVEL SECURITY", table.name)
        if not has_policy:
            run(f"CREATE POLICY {_POLICY} ON {{}} USING ({_OWN.format(column)})", table.name)
