"""The demo: a real run on a throwaway repository, with a throwaway stack."""

import os
import shutil
from importlib.resources import as_file, files
from pathlib import Path
from tempfile import mkdtemp

from wavelease.api.decisions import Decision, DecisionClass
from wavelease.api.report import RunStatus
from wavelease.cli.runs import views
from wavelease.cli.runs.deciding import describe
from wavelease.cli.runs.following import watch
from wavelease.cli.runs.submitting import prepare, send
from wavelease.cli.session import Session
from wavelease.cli.terminal import remark, show
from wavelease.git.git import Git
from wavelease.settings import Settings

_NOT_FOR_A_DEMO = ("URL", "TOKEN", "DATABASE_URL", "REDIS_URL", "HARNESS")


def run_demo(keep: bool) -> int:
    folder = Path(mkdtemp(prefix="wavelease-demo-"))
    for name in _NOT_FOR_A_DEMO:
        os.environ.pop(f"WAVELEASE_{name}", None)
    os.environ["WAVELEASE_HARNESSES"] = '{"claude": null, "codex": null}'
    os.environ["WAVELEASE_HOME"] = str(folder / "home")
    try:
        return _tell_the_story(folder)
    finally:
        shutil.rmtree(folder / "home" if keep else folder, ignore_errors=True)
        if keep:
            remark(f"\nThe plan and the repository are in {folder}.")


def _tell_the_story(folder: Path) -> int:
    with as_file(files("wavelease").joinpath("demo")) as source:
        shutil.copytree(source, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    git = Git(folder / "project", Settings.load().git_identity).using(GIT_CONFIG_GLOBAL=os.devnull)
    git("init", "--quiet", "--initial-branch=main")
    git("add", "--all")
    git("commit", "--quiet", "--message=Open the shop")
    remark(
        "Starting a coordinator, Redis and Celery workers for a small repository.\n"
        "Two tasks will run side by side, while a third waits for a lease.\n"
        "Then the budget runs out, and at the end a check fails and is repaired.\n"
    )
    with Session() as session:
        run_id = send(session, *prepare(folder / "plan.yaml", None), idempotency_key=None)
        (report,) = watch(session, [run_id], slots=3, timeout=None, decide=_extend_the_budget)
    if report.status != RunStatus.COMPLETED:
        views.conclude(report)
        return 1
    show(f"\nThe branch {report.branch} has one commit for each task that changed something:\n")
    show(git("log", "--reverse", "--stat", "--format=%h %s", f"main..{report.branch}", "--"))
    show("\nNext, write a plan of your own and run it: wavelease run plan.yaml")
    return 0


def _extend_the_budget(session: Session, decision: Decision) -> bool:
    if decision.class_ != DecisionClass.RUN_BUDGET:
        return False
    describe(decision, remark, how_to_answer=False)
    remark(
        f"\nThe demo answers for you: wavelease answer {decision.decision_id} extend --amount 1\n"
    )
    session.answer(decision.decision_id, "extend", amount=1)
    return True
