"""Puts a task's work into a folder for a person, and sends their edits back."""

import re
import shutil
import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from pydantic import BaseModel

from wavelease.api.talking import Takeover
from wavelease.api.wire import Source
from wavelease.base.text import listed
from wavelease.cli.branches import clone
from wavelease.cli.session import Session
from wavelease.cli.talking import resuming
from wavelease.cli.terminal import command, remark, show, warn
from wavelease.errors import Code, WaveleaseError, invalid
from wavelease.git import refs
from wavelease.git.git import Git, is_url, parse_refs
from wavelease.git.repository import ref_spellings
from wavelease.local.home import Home, file_name, write_private
from wavelease.settings import Settings

_TIME_TO_STOP = 180.0


class _Taken(BaseModel):
    folder: Path
    start: str
    """The commit to which the work is a change."""
    saved_ref: str | None
    """The agent's work that it was made of."""


def take_over(session: Session, run_id: str, alias: str | None, folder: Path | None) -> None:
    earlier = _read(session, run_id, alias)
    if folder and not (earlier and earlier.folder == folder.resolve()):
        _require_empty(folder)
    taken = _stopped(session, run_id, alias)
    assert taken.ref is not None
    earlier, clone_folder = _read(session, run_id, taken.alias), clone.of(taken.source.location)
    if earlier and earlier.saved_ref != taken.saved_ref:
        warn(f"the agent has gone on since; your earlier edits stay in {earlier.folder}")
        folder, earlier = None if folder and folder.resolve() == earlier.folder else folder, None
    if earlier and (folder or earlier.folder).resolve() == earlier.folder:
        folder, start = earlier.folder, earlier.start
        remark(f"{taken.alias} is yours, in {folder} as you left it.")
    else:
        folder = (folder or _free_folder(taken, clone_folder)).resolve()
        start = _check_out(taken, clone_folder, folder)
        remark(f"{taken.alias} is yours. Its work so far is staged in {folder}.")
    record = _Taken(folder=folder, start=start, saved_ref=taken.saved_ref)
    write_private(_file(session, run_id, taken.alias), record.model_dump_json())
    leased = ["the whole repository"] if taken.leased == ["."] else taken.leased
    remark(f"It holds the lease on {listed(leased) or 'no path'}.")
    go_there = command("cd", str(folder))
    resume = resuming.prepare(taken.conversation, folder)
    show(f"{go_there} && {resume}" if resume else go_there)
    back = command("wavelease", "handback", run_id, taken.alias)
    remark(f"Then: {back}, for the agent to go on; with --done, to have it land.")


def hand_back(
    session: Session, run_id: str, alias: str | None, done: bool, text: str | None
) -> None:
    held = [task.alias for task in session.status(run_id).tasks if task.blocked_by == "takeover"]
    follows = [name for name in held if alias and name.startswith(f"{alias}-follow-up-")]
    fitting = [alias] if alias and alias in held else follows if alias else held
    alias = fitting[0] if len(fitting) == 1 else alias
    record = _read(session, run_id, alias)
    if alias not in held:
        _refuse(run_id, alias, held, record)
    if record is None:
        warn("its folder is not on this machine, so it is handed back without any edits")
    commit = _send(record, session.takeover(run_id, alias)) if record else None
    handed = session.handback(run_id, alias, commit=commit, done=done, text=text)
    _file(session, run_id, handed.alias).unlink(missing_ok=True)
    if done and handed.agent_goes_on:
        warn("its agent goes on first, as a message waits for it or there is no work to land")
    remark(f"{handed.alias} {'goes on' if handed.agent_goes_on else 'is verified, and lands'}.")
    if record:
        is_linked = (record.folder / ".git").is_file()
        remove = ("git", "worktree", "remove", "--force") if is_linked else ("rm", "-rf")
        remark(f"To remove your folder: {command(*remove, str(record.folder))}")


def _refuse(run_id: str, alias: str | None, held: list[str], record: _Taken | None) -> NoReturn:
    message = f"Name a task that is taken over: {listed(held) or 'there is none'}."
    if record and alias:
        again = command("wavelease", "takeover", run_id, alias)
        message = f"{alias} is no longer taken over. Your edits stay in {record.folder}: {again}"
    raise WaveleaseError(Code.INVALID_RUN_STATE, message)


def _stopped(session: Session, run_id: str, alias: str | None) -> Takeover:
    taken, give_up = session.takeover(run_id, alias), time.monotonic() + _TIME_TO_STOP
    if taken.ref is None:
        remark(f"Stopping the agent of {taken.alias}, and saving its work ...")
    while taken.ref is None:
        if time.monotonic() > give_up:
            raise WaveleaseError(Code.UNAVAILABLE, "The agent has not stopped yet. Try again.")
        time.sleep(0.2)
        taken = session.takeover(run_id, taken.alias)
    return taken


def _free_folder(taken: Takeover, clone_folder: Path | None) -> Path:
    top = taken.source.working_tree if clone_folder else None
    if clone_folder and is_url(taken.source.location):
        top = Git(clone_folder).maybe("rev-parse", "--show-toplevel")
    name = re.sub(r"[^\w.-]+", "-", f"{taken.run_id}-{taken.alias}")[:100]
    first = Path(f"{top or 'wavelease'}-{name}")
    spellings = (Path(f"{first}-{number}") if number > 1 else first for number in count(1))
    return next(folder for folder in spellings if not folder.exists())


def _require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise invalid(f"{folder} is not empty. Name another folder.")


def _check_out(taken: Takeover, clone_folder: Path | None, folder: Path) -> str:
    """Returns the commit that it stands on."""
    if clone_folder is None:
        Git()("init", "--quiet", "--", folder)
    git, source = Git(clone_folder or folder), taken.source
    places = [taken.saved_ref, source.branch and refs.branch(source.branch)]
    names = [*filter(None, places), *ref_spellings(source.base)]
    found = parse_refs(git("ls-remote", "--", source.location, *names))
    commit = next((found[name] for name in names if name in found), source.base)
    _fetch(git, source, commit)
    has_work = taken.saved_ref in found
    start = git("rev-parse", "--verify", "--end-of-options", f"{commit}^{'' if has_work else '{}'}")
    if clone_folder:
        git("worktree", "add", "--quiet", "--detach", "--", folder, start)
    else:
        git("checkout", "--quiet", "--detach", start)
    Git(folder)("read-tree", "--reset", "-u", commit)
    return start


def _send(record: _Taken, taken: Takeover) -> str:
    """All that `git add -A` would commit there. The person's own index is left alone."""
    git = Git(record.folder, Settings.load().git_identity)
    if record.saved_ref != taken.saved_ref:
        message = f"The agent has gone on since {record.folder} was made. Use `takeover` again."
        raise WaveleaseError(Code.INVALID_RUN_STATE, message)
    if git("ls-files", "--unmerged"):
        message = f"{record.folder} has a conflict that is not resolved. Nothing was handed back."
        raise WaveleaseError(Code.INVALID_RUN_STATE, message)
    with TemporaryDirectory() as scratch:
        index = git("rev-parse", "--path-format=absolute", "--git-path", "index")
        staging = git.using(GIT_INDEX_FILE=shutil.copy2(index, scratch))
        staging("add", "--all")
        tree = staging("write-tree")
    about = ("-p", _start_of(git, record, taken.source), "-m", "chore: hand a task back")
    commit = git("commit-tree", "--no-gpg-sign", *about, tree)
    git("push", "--quiet", "--no-verify", "--", taken.source.location, f"+{commit}:{taken.ref}")
    return commit


def _start_of(git: Git, record: _Taken, source: Source) -> str:
    """The person may have brought in what has landed on the run's branch since."""
    branch = refs.branch(source.branch or "")
    if not (head := parse_refs(git("ls-remote", "--", source.location, branch)).get(branch)):
        return record.start
    _fetch(git, source, head)
    fork = git.maybe("merge-base", "HEAD", head)
    is_later = fork and git.maybe("merge-base", "--is-ancestor", record.start, fork) is not None
    return fork if fork and is_later else record.start


def _fetch(git: Git, source: Source, commit: str) -> None:
    git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", source.location, commit)


def _read(session: Session, run_id: str, alias: str | None) -> _Taken | None:
    if alias is None or not (file := _file(session, run_id, alias)).exists():
        return None
    record = _Taken.model_validate_json(file.read_bytes())
    return record if (record.folder / ".git").exists() else None


def _file(session: Session, run_id: str, alias: str) -> Path:
    """A run's id can be used again, and on another coordinator."""
    (home := Home(Settings.load().home)).create()
    return home.takeovers / file_name(f"{session.summary(run_id).created_at}\n{run_id}\n{alias}")
