"""Sees one attempt through: check out, set up, run the agent, verify, save, and report."""

import time
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path

import structlog

from wavelease import answers
from wavelease.errors import WaveleaseError
from wavelease.git import GitError
from wavelease.plan.roster import Role
from wavelease.report import Outcome, Verdict
from wavelease.tracing import span
from wavelease.wire import Assignment, Finish, FinishReply, Work
from workers.agent import artifacts, notes, saving
from workers.agent.checkout import Checkout, Snapshot
from workers.agent.commands import Commands
from workers.agent.drafts import Drafts
from workers.agent.ending import Ending, Stop
from workers.agent.environment import credentials, environment, offered_secrets
from workers.agent.heartbeat import LOG_CHUNK, Heart
from workers.agent.host import Host
from workers.agent.meter import Meter
from workers.agent.model_agent import ModelAgent
from workers.agent.output import Log, Masker, Result
from workers.agent.prompt import prompt
from workers.agent.report_file import ReportFile
from workers.agent.restoring import Restored
from workers.agent.sandbox import Sandbox
from workers.agent.slot import Slot
from workers.agent.verdict import TRY_LATER, judge_check, require_success
from workers.agent.vitals import Vitals
from workers.agent.watch import Watch
from workers.folders import emptied, remove
from workers.git.mirror import RemoteError, abandon

log = structlog.get_logger()

_RETRY_PAUSE = 0.5
# How long a worker that is shutting down keeps trying to deliver a report.
_LAST_WORDS = 5.0
# How long an attempt that has been stopped may take to push its work.
_TIME_TO_SAVE = 15.0


class Supervisor:
    def __init__(self, host: Host, slot: Slot, assignment: Assignment, stop: Stop) -> None:
        self._host = host
        self._slot = slot
        self._assignment = assignment
        self._stop = stop
        self._log = Log()
        found = (
            host.harnesses.entries[assignment.harness].installation if assignment.harness else None
        )
        self._logins = found.login_files if found else ()
        secrets = [
            *offered_secrets(host.settings).values(),
            *credentials(found.env if found else {}),
        ]
        self._mask = Masker([assignment.token, *secrets])
        self._files = slot.folder / "attempt"
        self._folder: Path | None = None
        self._checkout: Checkout | None = None
        self._snapshot: Snapshot | None = None
        self._restored = Restored()
        self._result: Result | None = None
        self._report = Finish(outcome=Outcome.SUCCEEDED)
        self._meter = Meter(assignment.allowance, assignment.unpriced_rate)
        report_file = self._files / "report.jsonl"
        self._told = ReportFile(report_file, self._mask, self._meter.add, self._log.remark)
        self._watch = Watch(assignment, stop, self._meter, self._told)
        self._vitals = Vitals(self._log, self._mask, self._meter, self._watch, self._unchanged)
        self._heart = Heart(host.link, assignment, self._vitals, stop, host.settings.cut_off_after)
        self._model: ModelAgent | None = None
        self._drafts: Drafts | None = None
        self._borrowed = ExitStack()

    def run(self) -> tuple[Finish, FinishReply]:
        self._heart.start()
        with self._borrowed:
            self._borrowed.callback(self._heart.end)
            for step in (
                self._work,
                self._save_conversation,
                self._save,
                self._send_artifacts,
                self._tidy,
            ):
                try:
                    step()
                except Exception as error:  # noqa: BLE001  # However it ends, it is reported.
                    self._end(error)
        return self._report, self._deliver()

    def _work(self) -> None:
        task = self._assignment
        try:
            commands = self._set_up()
        except Ending as ending:
            if self._restored.tree is None or ending.outcome != Outcome.FAILED or self._stop.ending:
                raise
            # Otherwise every later attempt would end here, before its agent could mend the work.
            self._log.remark("setup fails with the saved work, so it is run again without")
            commands = self._set_up(str(ending))
        try:
            self._result = Result()
            if self._checkout and task.role == Role.IMPLEMENTER:
                every = self._host.settings.save_every
                self._drafts = Drafts(self._checkout, task, self._vitals, every)
            with span("agent"), self._saving_drafts():
                if task.command:
                    self._run_command(commands, task.command, self._result)
                else:
                    self._run_model(commands, self._result)
            if (snapshot := self._take_snapshot()) and snapshot.problem:
                raise Ending(Outcome.FAILED, snapshot.problem)
            if task.verify and self._report.verdict != Verdict.FAIL:
                with span("verify"), self._saving_drafts():
                    self._require("verify", commands.run(task.verify))
        finally:
            commands.close()

    def _set_up(self, earlier_error: str | None = None) -> Commands:
        task = self._assignment
        env = environment(self._host.settings, task, self._make_files())
        with span("checkout"):
            folder = self._folder = self._prepare_folder(earlier_error)
        (self._files / "context.json").write_bytes(task.context.model_dump_json(indent=2).encode())
        commands = Commands(
            self._slot.guard(), self._stop, self._vitals, folder, env, self._sandbox(folder)
        )
        try:
            if task.setup:
                with span("setup"):
                    self._require("setup", commands.run(task.setup, keep=True))
                if self._checkout:
                    self._checkout.mark_baseline()
        except Exception:
            commands.close()
            raise
        return commands

    def _make_files(self) -> dict[str, str]:
        emptied(self._files)
        self._told.path.touch()
        return {
            "WAVELEASE_CONTEXT": str(self._files / "context.json"),
            "WAVELEASE_REPORT": str(self._told.path),
        }

    def _prepare_folder(self, setup_error: str | None) -> Path:
        task, source = self._assignment, self._assignment.source
        if source is None:
            return emptied(self._files / "scratch")
        borrowing = self._host.mirrors.borrow(self._host.tenant, source.location)
        mirror = self._borrowed.enter_context(borrowing)
        abandon.set(lambda: self._stop.older_than(0))
        self._checkout, self._restored = self._slot.check_out(
            mirror, task, self._files, setup_error
        )
        self._report.start = self._checkout.start
        self._report.stale_notes = notes.check(task.context.notes, mirror, self._checkout.start)
        saving.send_leftovers(mirror)
        if task.copy_files and source.working_tree:
            self._checkout.copy_in(Path(source.working_tree), task.copy_files)
        return self._checkout.folder

    def _sandbox(self, folder: Path) -> Sandbox | None:
        host = self._host
        if host.bubblewrap is None:
            return None
        history = [self._checkout.objects] if self._checkout else []
        writable = [folder, self._told.path]
        return Sandbox(host.bubblewrap, host.settings, self._files, history, writable, self._logins)

    def _run_model(self, commands: Commands, result: Result) -> None:
        self._model = ModelAgent(
            self._host, self._assignment, self._files, self._vitals, self._heart
        )
        answer = self._model.work(commands, self._restored.words)
        result.write(answer.result)
        self._report.verdict, self._report.findings = answer.verdict, answer.findings

    def _run_command(self, commands: Commands, command: str, result: Result) -> None:
        task, told = self._assignment, self._told
        (stdin := self._files / "prompt.md").write_bytes(prompt(task.context).encode())
        status = commands.run(command, stdin=stdin, result=result.write)
        if told.question:
            raise Ending(Outcome.ASKED, "")
        if told.bad_question:
            raise Ending(Outcome.FAILED, f"its question could not be read: {told.bad_question}")
        self._report.retry_after = told.retry_after if status == TRY_LATER else None
        if task.role == Role.CHECKER:
            judge_check(self._report, status, self._log.tail, told.findings)
        else:
            self._require("the command", status)
        if task.brief.result_schema is not None and status == 0:
            answers.require_fit(str(result), task.brief.result_schema)
        self._vitals.passes_done = 1

    def _saving_drafts(self) -> AbstractContextManager[None]:
        return self._drafts.saving(self._snapshot) if self._drafts else nullcontext()

    def _save_conversation(self) -> None:
        if self._model:
            self._model.save()

    def _require(self, what: str, status: int) -> None:
        require_success(what, status, self._log.tail)

    def _take_snapshot(self) -> Snapshot | None:
        """Taken once, after the agent and before `verify`. Other roles' changes are thrown away."""
        agent_ran = self._result is not None
        if self._checkout and agent_ran and self._assignment.role == Role.IMPLEMENTER:
            self._snapshot = self._snapshot or self._checkout.snapshot()
        return self._snapshot

    def _save(self) -> None:
        snapshot, task = self._take_snapshot(), self._assignment
        if not (snapshot and self._checkout and self._drafts):
            return
        abandon.set(lambda: self._stop.older_than(_TIME_TO_SAVE))
        if not (snapshot.changed or task.merging):  # Leaving a conflict's files be may resolve it.
            self._drafts.withdraw()
            return
        commit = saving.commit(self._checkout, task, snapshot.tree)
        give_up = time.monotonic() + self._host.settings.cut_off_after
        troubles: set[str] = set()

        def try_again(trouble: str) -> bool:
            if trouble not in troubles:
                troubles.add(trouble)
                self._log.remark(self._mask(f"cannot save the work yet: {trouble}"))
            time.sleep(_RETRY_PAUSE * 2)
            return self._stop.ending is None and time.monotonic() < give_up

        with span("save"):
            saving.save(self._checkout.mirror, task.attempt_id, commit, try_again)
        self._report.work = Work(commit=commit, changed=snapshot.changed)

    def _send_artifacts(self) -> None:
        if self._folder and not self._host.leaving.is_set():
            link, task = self._host.link, self._assignment
            artifacts.send(link, task, self._folder, self._mask, self._log.remark)

    def _tidy(self) -> None:
        remove(self._files)
        if self._checkout:
            self._checkout.remove_copies()

    def _end(self, error: Exception) -> None:
        """The first thing to go wrong decides the outcome; any later one is added to its words."""
        if isinstance(error, Ending):
            ending = error
        elif isinstance(error, answers.Unreadable):
            ending = Ending(Outcome.FAILED, str(error))
        elif isinstance(error, RemoteError):
            ending = self._stop.ending or Ending(Outcome.DEFERRED, str(error))
        else:
            if not isinstance(error, GitError | OSError):
                log.error("an attempt broke", exc_info=error)
            ending = Ending(Outcome.FAILED, f"the worker could not go on: {error}")
        report, words = self._report, self._mask(str(ending))
        if report.outcome == Outcome.SUCCEEDED:
            report.outcome, report.error, report.verdict = ending.outcome, words or None, None
            report.terminated = ending.terminated
            if ending.retry_after is not None:
                report.retry_after = ending.retry_after
        elif words != report.error:
            report.error = f"{report.error or ''}\n{words}".strip()

    def _deliver(self) -> FinishReply:
        """A slot is of no use without the coordinator, so this waits while that is away."""
        report, raw, last_chance = self._report, self._vitals.raw, None
        report.passes_done, report.saved = self._vitals.passes_done, self._vitals.saved
        report.usage, report.question = self._meter.usage, self._told.question
        report.result = None if self._result is None else str(self._result)
        while True:
            try:
                while any(len(one.peek(LOG_CHUNK)[1]) == LOG_CHUNK for one in (self._log, raw)):
                    self._heart.beat()
                report.log_offset, report.log = self._log.peek(LOG_CHUNK)
                report.raw_offset, report.raw = raw.peek(LOG_CHUNK)
                return self._host.link.finish(self._assignment.attempt_id, report)
            except WaveleaseError as error:
                if self._host.leaving.is_set():
                    last_chance = last_chance or time.monotonic() + _LAST_WORDS
                if not error.transient or (last_chance and time.monotonic() > last_chance):
                    raise
                time.sleep(_RETRY_PAUSE)
                # A finish needs Redis and a heartbeat does not, so the attempt is not lost.
                if not last_chance:
                    with suppress(WaveleaseError):
                        self._heart.beat()

    def _unchanged(self, leased: list[str]) -> dict[str, bool]:
        return self._checkout.unchanged(leased) if self._checkout else dict.fromkeys(leased, True)
