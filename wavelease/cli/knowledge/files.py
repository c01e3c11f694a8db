"""Commands for artifacts, and for comparing images."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from wavelease.base.text import counted
from wavelease.cli.terminal import (
    AsJson,
    RunToRead,
    remark,
    save,
    show_json,
    show_table,
)

if TYPE_CHECKING:
    from wavelease.api.telemetry import File
    from wavelease.cli.session import Session

commands = typer.Typer()

Images = Annotated[Path, typer.Argument(exists=True, help="A folder of images, or one image.")]


@commands.command()
def artifacts(
    run_id: RunToRead = None,
    alias: Annotated[str | None, typer.Argument(help="Only this task's.")] = None,
    into: Annotated[Path | None, typer.Option("-o", help="Save them in this folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the files that a run's tasks have left, or save them."""
    from wavelease.cli.session import Session
    from wavelease.client.pages import every

    with Session() as session:
        run_id = session.find_run(run_id)
        found = list(every(session.artifacts, run_id, alias))
        for file in found if into else ():
            save(Path(into or "", *_place(file)), session.download(file.file_id).content)
    if as_json:
        return show_json(found)
    rows = [(f.file_id, f.task, f.attempt, f"{f.size:,}", f.name) for f in found]
    show_table(["ID", "TASK", "ATTEMPT", "BYTES", "NAME"], rows, "There are none.")
    return remark(f"Saved {counted(len(found), 'file')} in {into}.") if into else None


@commands.command()
def compare(
    before: Images,
    after: Images,
    session_id: Annotated[
        str | None, typer.Option("--session", help="A session or run. Default: a new session.")
    ] = None,
    fail_on: Annotated[
        Literal["CRITICAL", "NOTABLE", "MINOR"] | None,
        typer.Option(case_sensitive=False, help="Exit 1 if any is this bad."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare two sets of images, and store the results for the board and for agents."""
    from wavelease.api.operations import telemetry
    from wavelease.api.telemetry import SessionEnd, SessionStart, Severity
    from wavelease.cli.knowledge import comparing
    from wavelease.cli.session import Session
    from wavelease.client import uploads

    compared = [(pair, *comparing.compare(pair)) for pair in comparing.pairs(before, after)]
    with Session() as session:
        start = SessionStart(worktree_name="compare", ticket_title=f"{before} against {after}")
        into = session_id or session.send(telemetry.start_session(start)).id
        for pair, result, difference in compared:
            old, new = (file and uploads.read(file) for file in (pair.before, pair.after))
            result.before, result.after, result.difference = (
                _upload(session, into, pair.name, one) if one else None
                for one in (old, new, difference)
            )
            session.send(telemetry.add_comparison(into, result))
        if session_id is None:
            session.send(telemetry.end_session(into, SessionEnd(status="completed")))
    results = [result for _, result, _ in compared]
    rows = [
        (r.severity, f"{r.percent_different:g}%", r.name, " ".join(r.findings)) for r in results
    ]
    show_json(results) if as_json else show_table(["SEVERITY", "DIFFERENT", "IMAGE", ""], rows)
    remark(f"Stored in session {into}")
    if fail_on and any(result.severity.is_at_least(Severity(fail_on)) for result in results):
        raise typer.Exit(1)


def _upload(session: "Session", into: str, name: str, content: bytes) -> int:
    from wavelease.api.operations import telemetry
    from wavelease.api.telemetry import COMPARED, Upload
    from wavelease.client import uploads

    upload = Upload(name=name, content=uploads.encoded(content), artifact_type=COMPARED)
    return session.send(telemetry.add_file(into, upload)).file_id


def _place(file: "File") -> list[str]:
    """An agent chose the name, so it must not lead out of the folder."""
    owner = f"{file.task}.{file.attempt}" if file.task else str(file.file_id)
    parts = [owner.replace("/", "_"), *file.name.replace("\\", "/").split("/")]
    return [part for part in parts if part not in ("", ".", "..", ".git")]
