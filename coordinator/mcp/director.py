"""/mcp/director: steer runs and answer decisions, without seeing what agents wrote."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from mcp.server import MCPServer
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from starlette.requests import Request

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.rules.states import IDLE, LIVE, OPEN_RUN
from coordinator.features.hosted.driver import Driver
from coordinator.features.initiatives import summaries as initiatives
from coordinator.features.runs import answers, control, submit
from coordinator.features.status import inbox
from coordinator.features.status import summaries as run_summaries
from coordinator.features.talking import telling
from coordinator.mcp import director_replies as replies
from coordinator.mcp.director_replies import Reply
from coordinator.mcp.tools import Text, Tools, driver_of, principal_of
from coordinator.paging import MAX_PAGE, Window
from coordinator.views import board, history, reports
from wavelease import prompts
from wavelease.api.decisions import AnswerRequest, DecisionStatus
from wavelease.api.report import RunStatus, TaskStatus
from wavelease.api.talking import TellRequest
from wavelease.api.wire import CloseRequest
from wavelease.base.text import listed
from wavelease.errors import Code, WaveleaseError, invalid
from wavelease.plan import loader, one_task

_RUN = AliasChoices("runId", "rootId", "ancestorId", "anchorId")
_LONGEST_TASK = 4_000


class Args(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", coerce_numbers_to_str=True)

    run_id: Text | None = Field(None, validation_alias=_RUN)

    @model_validator(mode="before")
    @classmethod
    def _only_known(cls, given: object) -> object:
        """Pydantic's own refusal does not say which names would do."""
        aliases = [field.validation_alias for field in cls.model_fields.values()]
        known = [
            name
            for one in aliases
            for name in (one.choices if isinstance(one, AliasChoices) else [one])
        ]
        if isinstance(given, dict) and (unknown := [name for name in given if name not in known]):
            takes = listed(map(to_camel, cls.model_fields), 20)
            raise ValueError(f"has no {listed(unknown)}. It takes {takes}.")
        return given


class ReadArgs(Args):
    decision_id: Text | None = None
    item_id: Text | None = Field(None, validation_alias=AliasChoices("itemId", "taskId", "id"))
    status: list[str] | str | None = None
    overdue: bool | None = None
    exclude_terminal: bool = False
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE)] = 50
    after: Text | None = Field(None, description="An earlier reply's page.next.")


class WriteArgs(Args):
    decision_id: Text | None = None
    option: str | None = None
    text: str | None = None
    amount: float | str | None = None
    rationale: str | None = None
    item_id: Text | None = Field(None, validation_alias=AliasChoices("itemId", "taskId", "alias"))
    repo: Text | None = Field(None, description="For start. By default, where you work.")
    status: Literal["completed", "cancelled"] = Field("completed", description="For close.")


def _blind(request: Request) -> Driver:
    """Whatever its token may read elsewhere, no caller reads what agents wrote here."""
    return replace(driver_of(request), principal=replace(principal_of(request), blind=True))


def create(backend: Backend) -> MCPServer:
    tools = Tools("wavelease-director", "Shows how runs stand, and takes decisions.", _blind)

    @tools.server.prompt()
    def direct() -> str:
        """Direct the fleet for your user: report how it stands, and put each decision to them."""
        return prompts.text("direct")

    @tools.reads
    def runs_read(
        caller: Driver,
        select: Literal["list", "frontier", "decisions", "decision"],
        args: ReadArgs | None = None,
    ) -> object:
        """Start here. decisions: what waits for an answer, the most urgent first. decision: one in
        full. list: runs. frontier: which tasks are ready, waiting and in flight.
        """
        return getattr(_Reader(backend, caller.principal, args or ReadArgs()), f"runs_{select}")()

    @tools.destroys
    def runs_write(
        caller: Driver,
        op: Literal["pause", "resume", "close", "tell", "start", "ack", "answer", "withdraw"],
        args: WriteArgs,
    ) -> object:
        """Pause, resume or close a run, by runId. Acknowledge, answer or withdraw a decision, by
        decisionId; an answer takes effect by itself. tell: give `text` to the task itemId of runId.
        start: have an agent do `text` in the background, once a person has approved that.
        """
        if op == "start":
            return _start(backend, caller, args)
        return replies.whole(_write(backend, caller.principal, op, args))

    @tools.reads
    def items_read(
        caller: Driver,
        select: Literal["get", "list", "overview", "blocked"],
        args: ReadArgs | None = None,
    ) -> object:
        """Tasks, without their results. Use blocked to learn why work is not moving, overview for
        counts, and get for one by itemId.
        """
        return getattr(_Reader(backend, caller.principal, args or ReadArgs()), f"items_{select}")()

    @tools.reads
    def report(caller: Driver, select: Literal["rollup"], args: Args | None = None) -> object:
        """Counts, spend, stalls, attempts and blocked work, of one run or all open ones."""
        run_id, initiative = _narrowing(backend, caller.principal, args or Args())
        if run_id:
            return replies.whole(board.rollup(backend, caller.principal, run_id))
        return replies.board(board.board(backend, caller.principal, initiative))

    return tools.server


def _start(backend: Backend, caller: Driver, args: WriteArgs) -> Reply:
    """It holds no command, and its approval shows all of its text."""
    if len(text := _needed(args.text, "text")) > _LONGEST_TASK:
        raise WaveleaseError(Code.TOO_LARGE, f"Say it in {_LONGEST_TASK:,} characters.")
    where: dict[str, object] = {"repo": _needed(args.repo or caller.repo, "repo")}
    text = f"In {where['repo']}: {text}" if args.repo else text
    plan = loader.load(one_task.content_for(text, {"approval": True}, where, review=False))
    run = submit.submit(backend, caller.principal, plan, needs=Capability.STEER)
    return replies.run(run) | {"next": "A person must approve it. `runs_read` has that decision."}


def _write(backend: Backend, caller: Principal, op: str, args: WriteArgs) -> BaseModel:
    if op == "close":
        request = CloseRequest(status=args.status)
        return control.close(backend, caller, _needed(args.run_id, "runId"), request)
    if op == "tell":
        run_id, task = (
            reports.get_task(backend, caller, args.item_id, args.run_id)
            if args.item_id
            else (args.run_id, None)
        )
        told = TellRequest(alias=task.alias if task else None, text=_needed(args.text, "text"))
        return telling.tell(backend, caller, _needed(run_id, "runId"), told)
    if op in ("pause", "resume"):
        steer = control.pause if op == "pause" else control.resume
        return steer(backend, caller, _needed(args.run_id, "runId"))
    decision_id = _needed(args.decision_id, "decisionId")
    if op == "answer":
        answer = AnswerRequest(**args.model_dump(include=set(AnswerRequest.model_fields)))
        return answers.answer(backend, caller, decision_id, answer)
    return (answers.acknowledge if op == "ack" else answers.withdraw)(backend, caller, decision_id)


def _narrowing(backend: Backend, caller: Principal, args: Args) -> tuple[str | None, str | None]:
    """The run, or else the initiative, that the caller has named."""
    if args.run_id and initiatives.is_meant(backend, caller, args.run_id):
        return None, args.run_id
    return args.run_id, None


class _Reader:
    def __init__(self, backend: Backend, caller: Principal, args: ReadArgs) -> None:
        self._as = (backend, caller)
        run_id, self._initiative = _narrowing(backend, caller, args)
        self._args = args.model_copy(update={"run_id": run_id})
        self._window = Window(args.after, args.limit)

    def runs_list(self) -> Reply:
        args = self._args
        wanted = [RunStatus(name) for name in self._statuses(RunStatus, open=RunStatus.RUNNING)]
        wanted = [s for s in wanted or RunStatus if s in OPEN_RUN or not args.exclude_terminal]
        if args.run_id or not wanted:
            named = [run_summaries.summary(*self._as, args.run_id)] if args.run_id else []
            page = self._window.slice([run for run in named if run.status in wanted])
        else:
            search = history.Search(wanted, initiative=self._initiative)
            page = history.list_runs(*self._as, search, self._window)
        return replies.paged("runs", list(map(replies.run, page.items)), page.next)

    def runs_frontier(self) -> Reply:
        idle, live = (self._items(statuses) for statuses in (IDLE, LIVE))
        return {
            "ready": [item for item in idle[0] if not item["blockType"]],
            "waiting": [item for item in idle[0] if item["blockType"]],
            "inFlight": live[0],
            "truncated": bool(idle[1] or live[1]),
        }

    def runs_decisions(self) -> Reply:
        args, wanted = self._args, list(map(DecisionStatus, self._statuses(DecisionStatus)))
        page = inbox.list_decisions(
            *self._as, args.run_id, wanted, self._window, args.overdue, self._initiative
        )
        return replies.paged(
            "decisions", list(map(replies.decision_summary, page.items)), page.next
        )

    def runs_decision(self) -> Reply:
        return replies.whole(inbox.get(*self._as, _needed(self._args.decision_id, "decisionId")))

    def items_get(self) -> Reply:
        item_id = _needed(self._args.item_id, "itemId")
        return replies.item(*reports.get_task(*self._as, item_id, self._args.run_id))

    def items_list(self) -> Reply:
        wanted = list(map(TaskStatus, self._statuses(TaskStatus)))
        unfinished = (*IDLE, *LIVE) if self._args.exclude_terminal else ()
        return replies.paged("items", *self._items(wanted or unfinished))

    def items_blocked(self) -> Reply:
        items, following = self._items(IDLE)
        return replies.paged("items", [item for item in items if item["blockType"]], following)

    def items_overview(self) -> Reply:
        counts, reasons = Counter[TaskStatus](), Counter[str]()
        for run_id in self._run_ids():
            counts.update(run_summaries.summary(*self._as, run_id).summary)
            reasons.update(reports.count_blocked(*self._as, run_id))
        return {"counts": counts, "total": counts.total(), "blockedByReason": reasons}

    def _run_ids(self) -> list[str]:
        if self._args.run_id:
            return [self._args.run_id]
        search = history.Search(OPEN_RUN, initiative=self._initiative)
        still_open = history.list_runs(*self._as, search, Window(limit=MAX_PAGE)).items
        return sorted(run.run_id for run in still_open)

    def _items(self, statuses: Sequence[TaskStatus]) -> tuple[list[Reply], str | None]:
        """One page, across runs. Its cursor is a run's id and that run's own cursor."""
        first, _, after = (self._args.after or "").partition("/")
        items: list[Reply] = []
        for run_id in (run_id for run_id in self._run_ids() if run_id >= first):
            if len(items) == self._args.limit:
                return items, run_id
            window = Window(
                after or None if run_id == first else None, self._args.limit - len(items)
            )
            page = reports.list_tasks(*self._as, run_id, statuses, window)
            items += [replies.item(run_id, task) for task in page.items]
            if page.next:
                return items, f"{run_id}/{page.next}"
        return items, None

    def _statuses(
        self, known: type[RunStatus | TaskStatus | DecisionStatus], **also: str
    ) -> list[str]:
        given = self._args.status or []
        names = [also.get(name, name) for name in ([given] if isinstance(given, str) else given)]
        if not set(names) <= set(known):
            message = f"Here args.status is one of {listed([*known, *also], 20)}."
            raise invalid(message)
        return names


def _needed(value: str | None, name: str) -> str:
    if value is None:
        raise invalid(f"Pass args.{name}; the lists give it.")
    return value
