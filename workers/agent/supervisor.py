"""Sees one attempt through: check out, set up, run the agent, verify, save, and report."""

import time
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from functools import partial

import structlog

from wavelease.api import answers
from wavelease.api.caveats import set_aside_in_words
from wavelease.api.report import Outcome, Verdict
from wavelease.api.wire import (
    MAX_COMMIT_MESSAGE,
    MAX_SET_ASIDE,
    Assignment,
    Finish,
    FinishReply,
    Trouble,
    Work,
)
from wavelease.base import paths
from wavelease.base.text import listed
from wavelease.base.tracing import span
from wavelease.errors import WaveleaseError
from wavelease.git.git import GitError
from wavelease.plan.roster import Role
from workers.agent.attempt import artifacts, notes, saving
from workers.agent.attempt.commands import Commands
from workers.agent.attempt.disk import WAS_FULL
from workers.agent.attempt.drafts import Drafts
from workers.agent.attempt.environment import credentials, offered_secrets
from workers.agent.attempt.exit_status import TRY_LATER, judge_check, require_success
from workers.agent.attempt.heartbeat import LOG_CHUNK, Heart
from workers.agent.attempt.host import Host
from workers.agent.attempt.prompt import prompt
from workers.agent.attempt.report_file import ReportFile
from workers.agent.attempt.slot import Slot
from workers.agent.attempt.state import AttemptState
from workers.agent.attempt.watchdog import Watchdog
from workers.agent.attempt.workplace import Workplace
from workers.agent.checkout.change.reading import Snapshot
from workers.agent.ending import Ending, Stop
from workers.agent.gateway.commands import run_with_access
from workers.agent.gateway.traffic import Traffic
from workers.agent.isolation.neighbours import Clash
from workers.agent.metering.meter import Meter
from workers.agent.model import prompts
from workers.agent.model.agent import ModelAgent
from workers.agent.process.output import Log, Result
from workers.agent.secrecy.secrets import Secrets
from workers.git.mirror import RemoteError, abandon, impatient, on_silence

log = structlog.get_logger()

_RETRY_PAUSE = 0.5
# How long a worker that is shutting down keeps trying to deliver a report.
_LAST_WORDS = 5.0
# How long an attempt that has been stopped may take to push its work.
_TIME_TO_SAVE = 15.0
_DOES_NOT_FIT = "the work that was handed back conflicts with the branch, or `setup` fails with it"


class Supervisor:
    def __init__(self, host: Host, slot: Slot, assignment: Assignment, stop: Stop) -> None:
        self._host = host
        self._slot = slot
        self._assignment = assignment
        self._stop = stop
        self._log = Log()
        entry = host.harnesses.entries.get(assignment.harness or "")
        self._installation = found = entry.installation if entry else None
        masked = offered_secrets(host.settings, host.variables)
        masked |= credentials(found.env if found else {})
        self._secrets = Secrets([assignment.token, *masked.values()])
        self._mask = self._secrets.mask
        self._place: Workplace | None = None
        self._snapshot: Snapshot | None = None
        self._result: Result | None = None
        self._report = Finish(outcome=Outcome.SUCCEEDED)
        self._meter = Meter(assignment.allowance, assignment.unpriced_rate)
        self._told = ReportFile(slot.report_file, self._mask, self._meter.add, self._log.remark)
        self._watch = Watchdog(assignment, stop, self._meter, self._told)
        traffic = Traffic(self._meter, stop, host.settings.prices, self._mask, self._log.remark)
        traffic.notional = bool(found and found.subscription)
        traffic.output_floor = assignment.next_call.output_tokens if assignment.next_call else 0
        self._state = AttemptState(
            self._log,
            self._secrets,
            self._meter,
            self._watch,
            traffic,
            self._unchanged,
            assignment.inbox,
        )
        self._heart = Heart(host.link, assignment, self._state, stop, host.settings.cut_off_after)
        self._model: ModelAgent | None = None
        self._drafts: Drafts | None = None
        self._borrowed = ExitStack()
        self._writer = self._borrowed.enter_context(host.disk.writing(slot.folder, stop))
        self._has_made_room = False

    def run(self) -> tuple[Finish, FinishReply]:
        self._heart.start()
        on_silence.set(self._waits_for_its_remote)
        try:
            with self._borrowed:
                for step in (
                    self._work,
                    self._make_room,
                    self._save_conversation,
                    self._save,
                    self._send_artifacts,
                    self._explain_denials,
                    self._excuse,
                    self._tidy,
                ):
                    try:
                        step()
                    except Exception as error:  # noqa: BLE001  # However it ends, it is reported.
                        self._end(error)
            # The heart beats on meanwhile: a report may take longer than an attempt may be silent.
            return self._report, self._deliver()
        finally:
            self._heart.end()

    def _work(self) -> None:
        task = self._assignment
        self._stop.check()
        place = self._place = Workplace(
            self._host,
            self._slot,
            task,
            self._stop,
            self._state,
            self._installation,
            self._borrowed,
            self._writer,
        )
        commands = self._set_up(place)
        try:
            self._result = Result()
            if place.checkout and task.role == Role.IMPLEMENTER:
                every = self._host.settings.save_every
                self._drafts = Drafts(place.checkout, task, self._state, every)
            if task.verify_only and place.restored.tree:
                self._log.remark("the saved work is verified on the branch as it is now")
                self._report.verified_only = True
            elif task.by_hand:
                raise Ending(Outcome.FAILED, _DOES_NOT_FIT)
            else:
                with span("agent"), self._saving_drafts():
                    self._run_agent(place, commands, self._result)
            snapshot = self._take_snapshot(commands)
            if snapshot and task.hooks and snapshot.changed and not snapshot.problem:
                message = task.hooks.draft.filled(
                    self._report.own_message or task.hooks.own_message
                )
                snapshot, self._report.hooked_message = place.commit(snapshot, message, commands)
                self._snapshot = snapshot
            if snapshot and snapshot.problem:
                raise Ending(Outcome.FAILED, snapshot.problem)
            self._report.reached_verify = True
            if task.verify and self._report.verdict != Verdict.FAIL:
                with span("verify"), self._saving_drafts():
                    self._verify(place, task.verify, commands)
        finally:
            with suppress(GitError, OSError):  # Now, while a filter can still be run.
                self._take_snapshot(commands)
            commands.close()

    def _set_up(self, place: Workplace) -> Commands:
        try:
            commands = place.set_up()
        except Ending as ending:
            if place.restored.tree is None or ending.outcome != Outcome.FAILED or self._stop.ending:
                raise
            # Otherwise every later attempt would end here, before its agent could mend the work.
            self._log.remark("setup fails with the saved work, so it is run again without")
            commands = place.set_up(str(ending))
        if checkout := place.checkout:
            self._report.start, told = checkout.start, self._assignment.context.notes
            self._report.stale_notes = notes.check(told, checkout.mirror, checkout.start)
        return commands

    def _run_agent(self, place: Workplace, commands: Commands, result: Result) -> None:
        task = self._assignment
        if not task.command:
            self._run_model(place, commands, result)
            return
        with place.neighbours.watching() if task.role == Role.CHECKER else nullcontext():
            self._run_command(place, commands, task.command, result)

    def _verify(self, place: Workplace, command: str, commands: Commands) -> None:
        try:
            place.verify(command, self._snapshot, commands)
        except Ending as ending:
            if isinstance(ending, Clash) and self._snapshot:
                ending.trouble = Trouble.NOT_VERIFIED
            elif ending.outcome == Outcome.FAILED and (files := self._report.set_aside):
                ending.args = (f"{ending}\n{set_aside_in_words(files)}",)
            raise

    def _run_model(self, place: Workplace, commands: Commands, result: Result) -> None:
        task = self._assignment
        model = self._model = ModelAgent(self._host, task, place, self._state, self._heart)
        answer = model.work(commands, place.restored.words)
        if place.checkout and (request := self._objection(commands, model)):
            self._snapshot = None
            place.checkout.reopen()
            answer = model.put_right(commands, request)
        result.write(answer.result)
        self._report.verdict, self._report.findings = answer.verdict, answer.findings
        if (snapshot := self._take_snapshot(commands)) and self._is_empty(snapshot):
            self._report.unchanged_because = model.why_no_change()
            if not self._report.unchanged_because:
                words = "it changed nothing, and did not say why no change is needed"
                aside = set_aside_in_words(snapshot.set_aside)
                raise Ending(Outcome.FAILED, f"{words}\n{aside}".strip())

    def _objection(self, commands: Commands, model: ModelAgent) -> str | None:
        """What a model is told once, in the same conversation, before its attempt fails."""
        snapshot = self._take_snapshot(commands)
        if snapshot and snapshot.problems:
            return prompts.cannot_land(self._assignment, snapshot.problems)
        if snapshot and self._is_empty(snapshot) and not model.why_no_change():
            return prompts.nothing_changed(self._assignment, snapshot.set_aside)
        return None

    def _is_empty(self, snapshot: Snapshot) -> bool:
        # Leaving a conflict's files be may resolve it.
        return not (snapshot.changed or snapshot.problems or self._assignment.merging)

    def _run_command(
        self, place: Workplace, commands: Commands, command: str, result: Result
    ) -> None:
        task, told = self._assignment, self._told
        (stdin := place.files / "prompt.md").write_bytes(prompt(task.context).encode())
        run = partial(commands.run, command, stdin=stdin, result=result.write)
        if api := task.model_access:
            host, traffic = self._host, self._state.traffic
            status = run_with_access(host.gateway, traffic, api, host.variables, run)
        else:
            status = run()
        if told.question:
            raise Ending(Outcome.ASKED, "")
        if told.bad_question:
            raise Ending(Outcome.FAILED, f"its question could not be read: {told.bad_question}")
        self._report.retry_after = told.retry_after if status == TRY_LATER else None
        if status:
            place.neighbours.explain(self._log.tail)
        if task.role == Role.CHECKER:
            judge_check(self._report, status, self._log.tail, told.findings)
        else:
            require_success("the command", status, self._log.tail)
        if task.brief.result_schema is not None and status == 0:
            answers.require_fit(str(result), task.brief.result_schema)
        self._state.passes_done = 1

    def _saving_drafts(self) -> AbstractContextManager[None]:
        return self._drafts.saving(self._snapshot) if self._drafts else nullcontext()

    def _save_conversation(self) -> None:
        if self._model:
            self._report.heard = self._model.heard
            self._model.save()

    def _take_snapshot(self, commands: Commands | None = None) -> Snapshot | None:
        """Taken after the agent and before `verify`. Other roles' changes are thrown away."""
        place = self._place
        if self._drafts and place and place.checkout and not self._snapshot:
            self._make_room()
            run = partial(place.run_unseen, commands) if commands else None
            self._snapshot = place.checkout.snapshot(run)
            set_aside = list(map(self._secrets.redact, self._snapshot.set_aside))
            self._report.set_aside = paths.coarsened(set_aside, MAX_SET_ASIDE)
            if said := self._snapshot.own_message:
                self._report.own_message = self._secrets.redact(said)[:MAX_COMMIT_MESSAGE]
        return self._snapshot

    def _save(self) -> None:
        try:
            self._save_now()
        except (GitError, OSError):
            if not self._host.disk.is_full:
                raise
            self._make_room()  # It has filled since the last look.
            self._save_now()

    def _save_now(self) -> None:
        snapshot, task = self._take_snapshot(), self._assignment
        checkout = self._place.checkout if self._place else None
        if not (snapshot and checkout and self._drafts):
            return
        if snapshot.unsaved:
            why = f"not saved, as they might show a secret: its edits to {listed(snapshot.unsaved)}"
            self._end(Ending(Outcome.FAILED, why))
        abandon.set(lambda: self._stop.older_than(_TIME_TO_SAVE))
        impatient.set(False)
        if not (snapshot.changed or snapshot.strays or task.merging):
            self._drafts.withdraw()
            return
        commit = saving.commit(checkout, task, snapshot)
        give_up = time.monotonic() + self._host.settings.cut_off_after
        troubles: set[str] = set()

        def try_again(trouble: str) -> bool:
            self._waits_for_its_remote()
            if trouble not in troubles:
                troubles.add(trouble)
                self._log.remark(self._mask(f"cannot save the work yet: {trouble}"))
            time.sleep(_RETRY_PAUSE * 2)
            return self._stop.ending is None and time.monotonic() < give_up

        with span("save"):
            saving.save(checkout.mirror, task.attempt_id, commit, try_again)
        self._report.work = Work(commit=commit, changed=snapshot.changed)

    def _waits_for_its_remote(self) -> None:
        self._host.lend(self._slot)
        self._state.remote_silent_at = time.monotonic()

    def _send_artifacts(self) -> None:
        if self._place and self._place.folder.exists() and not self._host.leaving.is_set():
            link, task = self._host.link, self._assignment
            artifacts.send(link, task, self._place.folder, self._mask, self._log.remark)

    def _explain_denials(self) -> None:
        report = self._report
        if self._place and (report.outcome == Outcome.FAILED or report.verdict == Verdict.FAIL):
            report.error = (
                f"{report.error or ''}{self._mask(self._place.denials())}".strip() or None
            )

    def _make_room(self) -> None:
        if not self._has_made_room and (removed := self._host.disk.make_room(self._writer)):
            self._has_made_room = True
            self._end(Ending(Outcome.FAILED, str(self._writer.has_filled_it)))
            self._end(Ending(Outcome.FAILED, removed))

    def _excuse(self) -> None:
        """Once: an attempt that fills a folder outside its own is not known as the culprit."""
        report, writer, last = self._report, self._writer, self._assignment.context.previous_attempt
        has_failed = report.outcome == Outcome.FAILED or report.verdict == Verdict.FAIL
        is_innocent = not (writer.has_filled_it or (last and WAS_FULL in (last.error or "")))
        if has_failed and writer.saw_it_full and is_innocent:
            report.outcome, report.error = (
                Outcome.DEFERRED,
                f"{WAS_FULL}\n{report.error or ''}".strip(),
            )
            report.verdict, report.findings, report.trouble = None, [], None

    def _tidy(self) -> None:
        if self._place:
            self._place.tidy()

    def _end(self, error: Exception) -> None:
        """The first thing to go wrong decides the outcome; any later one is added to its words."""
        if isinstance(error, Ending):
            ending = error
        elif isinstance(error, answers.Unreadable):
            ending = Ending(Outcome.FAILED, str(error))
        elif isinstance(error, RemoteError):
            trouble = Trouble.REFUSED if error.for_good else None
            ending = self._stop.ending or Ending(Outcome.DEFERRED, str(error), trouble=trouble)
        else:
            if not isinstance(error, GitError | OSError):
                log.error("an attempt broke", exc_info=error)
            ending = Ending(Outcome.FAILED, f"the worker could not go on: {error}")
        report, words = self._report, self._mask(str(ending))
        if report.outcome == Outcome.SUCCEEDED:
            report.outcome, report.error, report.verdict = ending.outcome, words or None, None
            report.terminated, report.trouble = ending.terminated, ending.trouble
            report.next_call = ending.next_call
            if ending.retry_after is not None:
                report.retry_after = ending.retry_after
        elif words != report.error:
            report.error = f"{report.error or ''}\n{words}".strip()

    def _deliver(self) -> FinishReply:
        """A slot is of no use without the coordinator, so this waits while that is away."""
        report, raw, last_chance = self._report, self._state.raw, None
        report.passes_done, report.saved = self._state.passes_done, self._state.saved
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

    def _unchanged(self, leased: list[str]) -> dict[str, bool]:
        checkout = self._place.checkout if self._place else None
        return checkout.unchanged(leased) if checkout else dict.fromkeys(leased, True)
