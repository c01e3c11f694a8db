"""Commands for the knowledge base."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from wavelease.base.text import counted, headline
from wavelease.cli.terminal import AsJson, remark, show, show_json, show_table, warn, write
from wavelease.errors import WaveleaseError, invalid

if TYPE_CHECKING:
    from wavelease.api.knowledge import Entry
    from wavelease.cli.session import Session

commands = typer.Typer()
kb = typer.Typer(help="Read and write the knowledge base.", no_args_is_help=True)
commands.add_typer(kb, name="kb")

Id = Annotated[int, typer.Argument(min=0, max=10**12, help="An entry's number.")]
Kind = Literal["page", "insight", "preference"]
AnyKind = Literal["page", "insight", "preference", "claim", "source", "spine"]
Repo = Annotated[str | None, typer.Option(help="A clone or URL. Default: the one you are in.")]
Product = Annotated[str | None, typer.Option(help="It holds for all of this product.")]
Everywhere = Annotated[bool, typer.Option("--everywhere", help="Not for one repository alone.")]


@kb.command()
def query(
    words: Annotated[list[str], typer.Argument(metavar="QUESTION")],
    max_tokens: Annotated[int, typer.Option(help="The most that the answer may have.")] = 2_000,
    repo: Repo = None,
    everywhere: Everywhere = False,
    as_json: AsJson = False,
) -> None:
    """Print the index, and then the best entries."""
    from wavelease.cli.session import Session

    with Session() as session:
        place = _repo(session, repo, everywhere)
        found = session.query_knowledge(" ".join(words), max_tokens=max_tokens, repo=place)
    show_json(found) if as_json else show(found.section)


@kb.command()
def add(
    title: str,
    body: Annotated[str, typer.Argument(help="Markdown. For a file, use `kb import`.")] = "",
    kind: Annotated[Kind, typer.Option(help="A preference is private to you.")] = "page",
    files: Annotated[
        list[str] | None, typer.Option("--file", help="Paths that an insight is about; repeatable.")
    ] = None,
    errors: Annotated[
        list[str] | None, typer.Option("--error", help="An error that it is about; repeatable.")
    ] = None,
    category: str | None = None,
    level: Annotated[str, typer.Option(help="Who is cleared to read it.")] = "UNCLASSIFIED",
    supersedes: Annotated[int | None, typer.Option(help="The entry that it replaces.")] = None,
    repo: Repo = None,
    product: Product = None,
    everywhere: Everywhere = False,
) -> None:
    """Add an entry, and print its number."""
    from wavelease.cli.session import Session

    if (files or errors) and kind != "insight":
        message = "Only an insight reaches tasks by --file and --error. Add --kind insight."
        raise invalid(message)
    with Session() as session:
        entry = session.add_entry(
            title,
            body,
            kind=kind,
            file_patterns=files or [],
            error_patterns=errors or [],
            category=category,
            level=level,
            supersedes=supersedes,
            repo=_repo(session, repo, everywhere or bool(product)),
            product=product,
        )
    show(str(entry.entry_id))


@kb.command("list")
def list_entries(
    words: Annotated[list[str] | None, typer.Argument(help="Only those with any of these.")] = None,
    kind: AnyKind | None = None,
    superseded: Annotated[bool, typer.Option("--all", help="Superseded ones too.")] = False,
    repo: Repo = None,
    everywhere: Everywhere = False,
    as_json: AsJson = False,
) -> None:
    """List entries: candidates, and then the newest."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        wanted = {"words": " ".join(words or ()) or None, "kind": kind, "superseded": superseded}
        found = list(every(session.entries, repo=_repo(session, repo, everywhere), **wanted))
    show_json(found) if as_json else _show_entries(found)


@kb.command("show")
def show_entry(entry_id: Id, as_json: AsJson = False) -> None:
    """Print an entry as Markdown."""
    from wavelease.cli.knowledge.markdown import text_of
    from wavelease.client import Client

    with Client() as client:
        entry = client.entry(entry_id)
    show_json(entry) if as_json else write(text_of(entry))
    if entry.superseded_by:
        warn(f"entry {entry.superseded_by} supersedes this one")


@kb.command()
def confirm(entry_id: Id) -> None:
    """Make a preference active that an agent has inferred of you."""
    from wavelease.client import Client

    with Client() as client:
        remark(f"Confirmed: {client.confirm_preference(entry_id).title}")


@kb.command()
def supersede(old: Id, new: Id) -> None:
    """Replace one entry by another. The old one is kept, but no longer found."""
    from wavelease.client import Client

    with Client() as client:
        remark(f"Superseded: {client.supersede_entry(old, new).title}")


@kb.command()
def link(
    entry_id: Id,
    target_id: Id,
    relation: Annotated[str, typer.Argument(help="Such as supports, or unrelated.")] = "related",
) -> None:
    """Link one entry to another. No agent changes that."""
    from wavelease.client import Client

    with Client() as client:
        made = client.link_entries(entry_id, target_id, relation)
    remark(f"Linked: {made.note_id} {made.relation} {made.target_id}.")


@kb.command()
def classify(entry_id: Id, level: str) -> None:
    """Set an entry's level: UNCLASSIFIED, RESTRICTED, CONFIDENTIAL or SECRET."""
    from wavelease.client import Client

    with Client() as client:
        remark(f"Entry {entry_id} is {client.classify_entry(entry_id, level).level}.")


@kb.command()
def remove(entry_id: Id) -> None:
    """Remove an entry for good."""
    from wavelease.client import Client

    with Client() as client:
        remark(f"Removed: {client.remove_entry(entry_id).title}")


@kb.command()
def prune(
    older_than: Annotated[str, typer.Option(help="How long they have been untouched.")] = "90d",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove superseded entries, unconfirmed candidates, and doubtful or stale insights."""
    from wavelease.client import Client

    with Client() as client:
        pruned = client.prune_knowledge(older_than=older_than, dry_run=dry_run)
    show_json(pruned) if as_json else _show_entries(pruned.entries)
    remark(f"{'Would remove' if dry_run else 'Removed'} {len(pruned.entries):,}.")


@kb.command()
def usage(
    days: Annotated[int, typer.Option(min=1, max=366, help="How far back.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Show what is asked, what is not found, what is cited, and how token use is moving."""
    from wavelease.cli.knowledge.usage import show_usage
    from wavelease.client import Client

    with Client() as client:
        (show_json if as_json else show_usage)(client.knowledge_usage(days))


@kb.command("export")
def export_entries(folder: Path, repo: Repo = None, everywhere: Everywhere = False) -> None:
    """Write each entry that you can see, and that is not superseded, as a Markdown file."""
    from wavelease.cli.knowledge.markdown import name_of, text_of
    from wavelease.cli.session import Session
    from wavelease.cli.terminal import save
    from wavelease.client.pages import every

    with Session() as session:
        found = list(every(session.entries, repo=_repo(session, repo, everywhere)))
    for entry in found:
        save(folder / name_of(entry), text_of(entry).encode())
    remark(f"Wrote {counted(len(found), 'file')} to {folder}.")
    if private := sum(entry.kind == "preference" for entry in found):
        warn(f"that includes {counted(private, 'private preference')} of yours")


@kb.command("import")
def import_entries(
    places: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, or folders.")],
    repo: Repo = None,
    product: Product = None,
    everywhere: Everywhere = False,
) -> None:
    """Add Markdown files. Nothing is added if one cannot be read, and a repeat changes nothing."""
    from wavelease.cli.knowledge.markdown import read_all
    from wavelease.cli.session import Session
    from wavelease.git.git import is_url

    requests = read_all(places, warn)
    with Session() as session:
        here = {"repo": _repo(session, repo, everywhere or bool(product)), "product": product}
        for done, (file, request) in enumerate(requests.items()):
            fields = request.model_dump(exclude_unset=True)
            # An exported file says where it holds, even if that is everywhere.
            says_where = request.model_fields_set & {"repository", "product"}
            if repo or product or everywhere or not says_where:
                fields |= {"repository": None, **here}
            elif request.repository and is_url(request.repository):
                fields |= {"repository": None, "repo": request.repository}
            try:
                session.add_entry(**fields)
            except WaveleaseError as error:
                message = f"{file}: {error} Imported {counted(done, 'file')} before it."
                raise WaveleaseError(error.code, message, error.detail) from None
    remark(f"Imported {counted(len(requests), 'file')}.")


def _repo(session: "Session", given: str | None, nowhere: bool) -> str | None:
    from wavelease.git.git import Git

    named = given or (None if nowhere else Git().maybe("rev-parse", "--show-toplevel"))
    return session.locate(named) if named else None


def _show_entries(entries: "list[Entry]") -> None:
    from wavelease.api.wording import reliability

    rows = [(e.entry_id, e.kind, headline(e.title, 80), e.author, reliability(e)) for e in entries]
    show_table(["ID", "KIND", "TITLE", "BY", ""], rows, "There are none.")
