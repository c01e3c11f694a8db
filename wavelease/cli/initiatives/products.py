"""Commands that register and find products."""

from typing import Annotated

import typer

from wavelease.base.text import listed
from wavelease.cli.terminal import AsJson, remark, show, show_json
from wavelease.errors import invalid

commands = typer.Typer()
product = typer.Typer(help="Register named sets of repositories.", no_args_is_help=True)
commands.add_typer(product, name="product")

Name = Annotated[str, typer.Argument(help="The product's name.")]


@product.command()
def add(
    name: Name,
    repos: Annotated[list[str], typer.Argument(metavar="REPO...", help="Clones, or git URLs.")],
    review: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH=AGENT", help="A change there needs this checker's verdict."),
    ] = None,
) -> None:
    """Register a product, or replace the one of this name."""
    from wavelease.cli.session import Session

    rules = list(map(_rule, review or ()))
    with Session() as session:
        made = session.register_product(name, list(map(session.locate, repos)), reviews=rules)
    remark(f"Registered {name}: {listed(one.removesuffix('/.git') for one in made.repositories)}.")


@product.command("list")
def list_products(
    repo: Annotated[
        str | None, typer.Argument(help="Only those with this clone, worktree or URL; say `.`")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List products, or find the one that a clone belongs to."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        found = list(every(session.products, repo=repo and session.locate(repo)))
    if as_json:
        return show_json(found)
    for one in found:
        show(one.name, "bold")
        for repository in one.repositories:
            show(f"  {repository.removesuffix('/.git')}")
        for rule in one.reviews:
            show(f"  A change to {listed(rule.paths)} needs {listed(rule.agents)}.")
    return None if found else remark("There is none. `wavelease product add` registers one.")


@product.command()
def release(name: Name) -> None:
    """End its coordinator's lease: your own or, as an admin, anyone's."""
    from wavelease.client import Client

    with Client() as client:
        client.release_product(name)
    remark(f"Released {name}.")


@product.command()
def remove(name: Name) -> None:
    """Forget a product."""
    from wavelease.client import Client

    with Client() as client:
        client.remove_product(name)
    remark(f"Removed {name}.")


def _rule(given: str) -> dict[str, object]:
    path, _, agents = given.rpartition("=")
    if not (path and agents):
        message = f"--review {given!r} is not like src/auth=security-review."
        raise invalid(message)
    return {"paths": [path], "agents": agents.split(",")}
