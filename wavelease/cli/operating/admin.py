"""Commands for whoever looks after an installation: tokens, tenants, audit and doctor."""

import json
from typing import Annotated

import typer

from wavelease.base.text import listed
from wavelease.cli.terminal import AsJson, remark, show_json, show_table, when

commands = typer.Typer()
token = typer.Typer(help="Create, list and revoke tokens.", no_args_is_help=True)
commands.add_typer(token, name="token")
tenant_commands = typer.Typer(help="Set up teams that cannot see each other.", no_args_is_help=True)
commands.add_typer(tenant_commands, name="tenant")

_LEVELS = "UNCLASSIFIED, RESTRICTED, CONFIDENTIAL or SECRET."

Name = Annotated[str, typer.Argument(help="What the token is called in the event log.")]
Tenant = Annotated[str | None, typer.Option(help="The tenant [default: your own].")]


@token.command()
def create(
    name: Name,
    kind: Annotated[str, typer.Option(help="human, service, director or worker.")],
    tenant: Tenant = None,
    admin: Annotated[
        bool, typer.Option("--admin", help="Let a human manage tokens, limits and the like.")
    ] = False,
    clearance: Annotated[str, typer.Option(help=_LEVELS)] = "UNCLASSIFIED",
    expires_in: Annotated[str | None, typer.Option(help="Such as 12h or 90d.")] = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    from wavelease.client import Client

    with Client() as client:
        new = client.create_token(
            name, kind, tenant=tenant, admin=admin, clearance=clearance, expires_in=expires_in
        )
        print(new.token, flush=True)


@token.command("list")
def list_tokens(tenant: Tenant = None, as_json: AsJson = False) -> None:
    """List tokens, without their secrets."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        found = list(every(session.tokens, tenant=tenant))
    if as_json:
        return show_json(found)
    rows = [
        (
            t.name,
            t.kind + " admin" * t.admin + f", {t.clearance}" * bool(t.clearance.rank),
            *map(when, (t.created_at, t.expires_at, t.revoked_at)),
        )
        for t in found
    ]
    return show_table(["NAME", "KIND", "CREATED", "EXPIRES", "REVOKED"], rows, "There are none.")


@token.command()
def revoke(name: Name, tenant: Tenant = None) -> None:
    """Make a token stop working, at once."""
    from wavelease.client import Client

    with Client() as client:
        client.revoke_token(name, tenant=tenant)
    remark(f"Revoked {name}.")


@token.command()
def clearance(
    name: Name, level: Annotated[str, typer.Argument(help=_LEVELS)], tenant: Tenant = None
) -> None:
    """Set the highest level that a token may read. It holds at once."""
    from wavelease.client import Client

    with Client() as client:
        cleared = client.set_clearance(name, level, tenant=tenant)
    remark(f"{name} is cleared for {cleared.clearance}.")


@tenant_commands.command("set")
def set_tenant(
    name: str,
    repos: Annotated[
        list[str] | None,
        typer.Option("--repo", help="Let it work on this URL, and those below it; repeatable."),
    ] = None,
) -> None:
    """Create a tenant, or replace the repositories that it may work on."""
    from wavelease.client import Client

    with Client() as client:
        made = client.set_tenant(name, repos or ())
    remark(f"{name} may work on {listed(made.repositories) or made.without_repositories}.")
    remark(f"Give it an admin:  wavelease token create NAME --kind human --admin --tenant {name}")


@tenant_commands.command("list")
def list_tenants(as_json: AsJson = False) -> None:
    """List tenants."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        found = list(every(session.tenants))
    rows = [(one.name, listed(one.repositories) or one.without_repositories) for one in found]
    show_json(found) if as_json else show_table(["TENANT", "REPOSITORIES"], rows)


@commands.command()
def audit(
    since: Annotated[str | None, typer.Option(help="Only this far back, such as 7d.")] = None,
    tenant: Tenant = None,
    _: AsJson = False,
) -> None:
    """Print the audit log as JSON Lines: every event, and who caused it."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        for event in every(session.audit, tenant=tenant, since=since, limit=1000):
            print(json.dumps(event.model_dump(mode="json")))


@commands.command()
def doctor(
    repo: Annotated[
        str | None, typer.Option(help="Check that runs could be delivered to this repository.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check that this machine can run Wavelease."""
    from wavelease.cli.operating.doctor import examine

    findings = examine(repo)
    if as_json:
        show_json(findings)
    else:
        show_table(
            ["", "", ""], [("ok" if f.ok else "failed", f.check, f.detail) for f in findings]
        )
    raise typer.Exit(0 if all(finding.ok for finding in findings) else 1)
