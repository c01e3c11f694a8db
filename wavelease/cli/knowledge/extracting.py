"""The command that takes claims from sources."""

import re
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavelease.base.text import counted, listed
from wavelease.cli.terminal import AsJson, Detach, remark, warn
from wavelease.errors import invalid

if TYPE_CHECKING:
    from wavelease.api.extraction import Extraction, Project

commands = typer.Typer()

_NAMED = re.compile(r"([a-z0-9]+(?:-[a-z0-9]+)*)=(.+)")


@commands.command()
def extract(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="PDF, Markdown, text, HTML or CSV; or NAME=FILE."),
    ],
    schema: Annotated[str, typer.Option(help="requirements, paper, or one of your own.")],
    project: Annotated[str, typer.Option(help="Its sources are compared with each other.")],
    spine: Annotated[
        list[str] | None, typer.Option(help="Fill this spine too; repeatable.")
    ] = None,
    batch_size: Annotated[int, typer.Option(min=0, help="Sources at once. 0 is all.")] = 0,
    window: Annotated[int, typer.Option(min=0, help="Characters in a slice.")] = 0,
    synthesize: Annotated[bool, typer.Option(help="Sum the claims up, and link them.")] = True,
    reextract: Annotated[bool, typer.Option("--reextract", help="Do done slices again.")] = False,
    budget: Annotated[str | None, typer.Option(help="In dollars [default: 25].")] = None,
    harness: Annotated[str | None, typer.Option(help="Such as claude or codex.")] = None,
    model: Annotated[str | None, typer.Option(help="By default, the harness's own.")] = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Turn specifications, papers and tables into claims that cite them."""
    from wavelease.cli.runs.following import follow, leave_running
    from wavelease.cli.session import Session
    from wavelease.client import sources

    rubric, named = sources.schema(schema, Path()), _named(files)
    options: dict[str, object] = {"spines": spine or [], "multi_spine": bool(spine)}
    options |= {"batch_size": batch_size, "slice_window": window, "slice_threshold": window}
    options |= {
        "synthesize": synthesize,
        "reextract": reextract,
        "harness": harness,
        "model": model,
    }
    options["budget"] = budget if budget in (None, "none") else {"usd": budget}
    with Session() as session:
        given = [
            {
                "name": name,
                "content_hash": session.store_document(sources.read(file), str(file)).content_hash,
                "kind": "data" if file.suffix.lower() in (".csv", ".tsv") else "document",
            }
            for name, file in named.items()
        ]
        session.prepare_to_work(None)
        _introduce(made := session.extract(given, rubric, project, **options))
        if detach:
            return leave_running(session, session.take_up(made.run_id).run_id, None, as_json)
        if (status := follow(session, [made.run_id], None, None, as_json)) == 0:
            _conclude(session.project(name=project), list(named))
    raise typer.Exit(status)


def _named(files: list[str]) -> dict[str, Path]:
    found = dict[str, Path]()
    for given in files:
        chosen = None if Path(given).exists() else _NAMED.fullmatch(given)
        file = Path(chosen[2] if chosen else given).expanduser()
        spelled = unicodedata.normalize("NFKD", file.stem.lower()).encode(errors="ignore").decode()
        words = re.findall(r"[a-z0-9]+", re.sub(r"[\u0300-\u036f]", "", spelled))
        name = chosen[1] if chosen else "-".join(words)[:100].strip("-")
        if not name or found.setdefault(name, file).resolve() != file.resolve():
            message = f"{given} needs a name of its own. Give it as NAME=FILE, such as spec-2=FILE."
            raise invalid(message)
    return found


def _introduce(made: "Extraction") -> None:
    for warning in made.warnings:
        warn(warning)
    if made.unknown_spines:
        warn(f"the project has no spine {listed(made.unknown_spines)}")
    if made.broken_spines:
        warn(f"a node has been removed from {listed(made.broken_spines)}, which is not filled")
    remark(f"{counted(made.slices_to_do, 'slice')} to do, and {made.slices_done:,} done before.")


def _conclude(project: "Project", names: list[str]) -> None:
    for one in project.sources:
        if one.name in names and not one.claims:
            warn(f"no claim was found in {one.name}; --reextract tries again")
        elif one.name in names:
            remark(f"{one.name}: {counted(one.claims, 'claim')}, {one.audited:,} audited.")
    remark("Ask about them with `wavelease kb query`, or see Knowledge on the board.")
