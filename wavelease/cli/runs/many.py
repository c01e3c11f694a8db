"""One plan on several repositories: a run for each, and one summary."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import BaseModel

from wavelease.api.report import Report
from wavelease.api.wording import state, tally
from wavelease.base.text import counted, headline
from wavelease.cli import background
from wavelease.cli.runs import following
from wavelease.cli.runs.submitting import send
from wavelease.cli.session import Session
from wavelease.cli.terminal import remark, show_json, show_table
from wavelease.client.pages import every
from wavelease.errors import Code, WaveleaseError
from wavelease.git.git import GitError, is_url
from wavelease.plan.loader import Plan


class Result(BaseModel):
    repo: str
    run_id: str | None = None
    error: str | None = None
    """Why it has no run."""
    report: Report | None = None


def repositories(session: Session, repos: Sequence[str], product: str | None) -> list[str]:
    known = {one.name: one.locations for one in every(session.products)} if product else {}
    if product and product not in known:
        raise WaveleaseError(
            Code.NOT_FOUND, f"There is no product {product!r}. `wavelease product list` shows them."
        )
    once = dict[str, str]()
    for repo in (*repos, *known.get(product or "", ())):
        place = repo if is_url(repo) else str(Path(repo).expanduser().resolve())
        once.setdefault(place.rstrip("/").removesuffix(".git").rstrip("/"), repo)
    return list(once.values())


def submit(
    session: Session,
    repos: list[str],
    prepare: Callable[[str], tuple[Plan, list[str]]],
    key: str | None,
    to_run: bool,
) -> list[Result]:
    """One that is refused does not stop the rest."""
    results = [Result(repo=repo) for repo in repos]
    for number, result in enumerate(results, 1):
        try:
            plan, warnings = prepare(result.repo)
            if plan.run_id:
                plan.run_id += f"-{number}"
            session.require(plan.secrets if to_run else [])
            result.run_id = send(session, plan, warnings, key and f"{key} {result.repo}")
        except (WaveleaseError, GitError) as error:
            result.error = str(error)
            remark(f"error: {result.repo}: {error}", "red")
    return results


def see_through(
    session: Session,
    results: list[Result],
    slots: int | None,
    timeout: float | None,
    detach: bool,
    as_json: bool,
) -> int:
    """Returns the exit status."""
    started, status = {one.run_id: one for one in results if one.run_id}, 0
    if detach:
        for run_id in started:
            background.go_on(session, run_id, slots)
    elif started:
        status = following.follow(session, list(started), slots, timeout, as_json=False, quiet=True)
        if status in (following.TIMED_OUT, following.INTERRUPTED):
            return status
        for run_id, result in started.items():
            result.report = session.status(run_id)
    show_json(results) if as_json else show_table(
        ["REPOSITORY", "RUN", "RESULT", ""], list(map(_row, results))
    )
    return 1 if len(started) < len(results) else status


def _row(result: Result) -> tuple[object, ...]:
    if (report := result.report) is None:
        how = (
            f"refused: {headline(result.error, 200)}"
            if result.error
            else "goes on in the background"
        )
        return result.repo, result.run_id, how, ""
    caveats = f", {counted(len(report.caveats), 'caveat')}" * bool(report.caveats)
    where = report.pull_request or (report.branch if report.head else "changed nothing")
    return result.repo, result.run_id, f"{state(report)}: {tally(report)}{caveats}", where
