"""Has a model do a task: its passes, in one conversation that outlives the attempt."""

import sys
from contextlib import suppress
from dataclasses import replace
from itertools import count

from wavelease.api import answers
from wavelease.api.answers import Answer, Unreadable
from wavelease.api.conversation import Conversation
from wavelease.api.report import Outcome
from wavelease.api.wire import Assignment, Reported
from wavelease.base.text import headline, storable
from wavelease.errors import WaveleaseError
from wavelease.harness import HarnessError
from wavelease.plan.roster import Role
from workers.agent.attempt.commands import Commands
from workers.agent.attempt.heartbeat import Heart
from workers.agent.attempt.host import Host
from workers.agent.attempt.state import AttemptState
from workers.agent.attempt.workplace import Workplace
from workers.agent.ending import Ending
from workers.agent.gateway.traffic import deferral
from workers.agent.model import memory, project_config, prompts
from workers.agent.model.mail import Interrupted, Mail, unheard
from workers.agent.model.turn import AgentTurn
from workers.agent.process import edit_hook
from workers.folders import emptied


class ModelAgent:
    def __init__(
        self,
        host: Host,
        assignment: Assignment,
        place: Workplace,
        state: AttemptState,
        heart: Heart,
    ) -> None:
        assert assignment.harness is not None
        entry = host.harnesses.entries.get(assignment.harness)
        if not (entry and entry.installation):
            why = entry.problem if entry else f"there is no harness {assignment.harness}"
            raise Ending(
                Outcome.FAILED, f"with the variables that this run was started with, {why}"
            )
        self._host = host
        self._assignment = assignment
        self._entry = entry
        self._files = place.files
        self._checkout = place.checkout
        self._memory = place.files / "memory"
        self._state = state
        self._heart = heart
        self._conversation = Conversation(
            assignment.harness, kind=entry.settings.kind or entry.name
        )
        self._turns = count(1)
        self._spoke = False
        self._calls = 0
        self._opening = ""

    def work(self, commands: Commands, saved_work: str) -> Answer:
        """`saved_work` tells the agent what has become of its earlier attempts' edits."""
        task, total = self._assignment, self._assignment.brief.passes
        self._recall()
        opening = self._opening = prompts.opening(task, saved_work)
        news = prompts.news(task, saved_work)
        passes, task_id = self._conversation.passes, task.context.task.task_id
        if task.continues and self._conversation.task_id != task_id:
            passes.clear()
            news, self._conversation.heard = prompts.more_work(opening), []
        del passes[total - 1 :]  # If all were done, something has gone wrong since.
        while len(passes) < total:
            self._state.passes_done = len(passes)
            request = prompts.next_pass(task, len(passes) + 1)
            if total > 1:
                self._state.log.remark(f"pass {len(passes) + 1}/{total}")
            passes.append(self._one_pass(commands, opening + request, news + request))
            news = ""
        self._state.passes_done = total
        return self._answer()

    def put_right(self, commands: Commands, request: str) -> Answer:
        """Its last pass goes on, as what it left cannot be accepted."""
        self._state.log.remark(f"telling the agent: {headline(self._state.mask(request), 500)}")
        again = self._one_pass(commands, f"{self._opening}\n\n{request}", request)
        self._conversation.passes[-1] = again
        return self._answer()

    def why_no_change(self) -> str | None:
        reasons = map(answers.why_no_change, reversed(self._conversation.passes))
        return next(filter(None, reasons), None)

    @property
    def heard(self) -> list[str]:
        return self._conversation.heard

    def save(self) -> None:
        """Even after a success: the landing may yet fail."""
        if not self._spoke:
            return
        try:
            packed = self._conversation.pack(memory.read(self._memory, self._state.mask))
            self._host.link.save_conversation(self._assignment.attempt_id, packed)
        except (WaveleaseError, ValueError, OSError) as error:
            self._state.log.remark(f"the conversation could not be saved: {error}")

    def _answer(self) -> Answer:
        has_schema = self._assignment.brief.result_schema is not None
        return answers.merged(list(map(self._read, self._conversation.passes)), has_schema)

    def _recall(self) -> None:
        emptied(self._memory)
        if self._assignment.number == 1 and not self._assignment.continues:
            return
        try:
            packed = self._host.link.conversation(self._assignment.attempt_id)
            found, files = Conversation.unpack(packed) if packed.content else (None, {})
            memory.write(self._memory, files)
        except (WaveleaseError, ValueError, OSError) as error:
            found = None
            self._state.log.remark(f"starting afresh, as the conversation is lost: {error}")
        if found and found.harness == self._conversation.harness:
            self._conversation = replace(found, kind=self._conversation.kind)
        else:
            emptied(self._memory)

    def _one_pass(self, commands: Commands, afresh: str, resumed: str) -> str:
        text = self._converse(commands, afresh, resumed)
        try:
            self._read(text)
        except Unreadable as problem:
            # A reminder is far cheaper than another attempt.
            self._state.log.remark(f"reminding the agent, as {problem}")
            reminder = prompts.reminder(self._assignment, str(problem))
            text = self._converse(commands, afresh, reminder)
            self._read(text)
        return text

    def _converse(self, commands: Commands, afresh: str, resumed: str) -> str:
        """Until it has given an answer with no message waiting."""
        while True:
            calls = self._calls
            try:
                text = self._prompt(commands, afresh, resumed)
            except Interrupted:
                self._state.log.remark("interrupted, for a message")
                resumed = prompts.INTERRUPTED if self._calls > calls else resumed
                continue
            if not unheard(self._state, self.heard):
                return text
            resumed = prompts.after_its_answer(self._assignment)

    def _prompt(self, commands: Commands, afresh: str, resumed: str) -> str:
        if self._conversation.id is not None:
            turn = self._new_turn(commands, resumed)
            try:
                return self._take(turn)
            except Ending as ending:
                if turn.calls or ending.outcome != Outcome.FAILED or not ending.__cause__:
                    raise
                self._state.log.remark(f"starting afresh, as resuming failed: {ending}")
                self._conversation.id = None
                emptied(self._memory)
        self._conversation.heard = []
        return self._take(self._new_turn(commands, afresh))

    def _take(self, turn: AgentTurn) -> str:
        state = self._state
        state.watch.await_allowance()
        self._spoke, began_anew, text = True, turn.conversation is None, None
        if given := [one.message_id for one in turn.mail.in_prompt]:
            with suppress(WaveleaseError):  # Only so that they show as delivered meanwhile.
                self._host.link.messages(self._assignment.attempt_id, given)
        try:
            text = self._through_the_gateway(turn)
        except HarnessError as error:
            raise self._ending(error) from error
        finally:
            self._note(turn, began_anew, has_ended=text is not None)
        with suppress(WaveleaseError):
            self._heart.beat()  # Its reply tells of the agent's question, and of messages.
        if state.watch.asked:
            raise Ending(Outcome.ASKED, "")
        return storable(state.mask(text))

    def _note(self, turn: AgentTurn, began_anew: bool, has_ended: bool) -> None:
        """A conversation in which the model never got to speak may not even hold the prompt."""
        conversation, has_answered, mail = (
            self._conversation,
            has_ended or turn.calls > 0,
            turn.mail,
        )
        self._calls += turn.calls
        conversation.id = turn.conversation if has_answered or not began_anew else None
        if has_answered:
            conversation.task_id = self._assignment.context.task.task_id
        if has_ended:
            conversation.heard = mail.heard()
        elif conversation.id:
            conversation.heard = mail.heard_so_far(self._memory, has_answered)

    def _through_the_gateway(self, turn: AgentTurn) -> str:
        traffic, found = self._state.traffic, turn.installation
        variables = {**self._host.variables, **found.env}
        try:
            with self._host.gateway.serving(traffic, found.providers, variables) as turn.routes:
                turn.routed_models = traffic.answered
                text = self._entry.harness.run(turn)
        except HarnessError as error:
            traffic.check()
            raise traffic.refusal or error from None
        traffic.check()
        return text

    def _new_turn(self, commands: Commands, prompt: str) -> AgentTurn:
        task, settings, installation = (
            self._assignment,
            self._host.settings,
            self._entry.installation,
        )
        assert installation is not None
        home = emptied(self._files / f"turn-{next(self._turns)}")
        mail = Mail(self._state, task.attempt_id, self.heard, home)
        return AgentTurn(
            installation=installation,
            prompt=prompt + prompts.messages(mail.in_prompt),
            persona=prompts.persona(task),
            model=task.brief.model or self._entry.settings.model,
            folder=commands.folder,
            home=home,
            memory=self._memory,
            conversation=self._conversation.id,
            mcp_url=f"{commands.env['WAVELEASE_URL']}/mcp/{task.door}",
            edit_hook=[sys.executable, "-I", "-S", edit_hook.__file__, str(commands.folder)],
            project=project_config.for_turn(task, self._checkout, self._files / "base"),
            sandboxed=self._host.enforcer.confines,
            variables=self._host.variables,
            commands=commands,
            state=self._state,
            prices=settings.prices,
            mail=mail,
        )

    def _ending(self, error: HarnessError) -> Ending:
        words = self._state.mask(str(error))
        if error.kind == "later":
            return deferral(words, error.retry_after)
        if error.kind == "unavailable":
            self._host.harnesses.take_out(self._entry.name, words)
            self._host.announce()  # Before the attempt ends, or its task would be sent here again.
            return Ending(Outcome.DEFERRED, f"{self._entry.name} is out of service here: {words}")
        # An agent gives up when it cannot reach its tools, and our downtime is not its fault.
        outcome: Reported = Outcome.FAILED if self._heart.in_touch() else Outcome.DEFERRED
        return Ending(outcome, f"{words}\n{self._state.log.tail}".strip())

    def _read(self, text: str) -> Answer:
        task = self._assignment
        return answers.read(text, task.role == Role.CHECKER, task.brief.result_schema)
