"""/mcp/coordinator: the tools with which an editor's agent drives runs."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from anyio.to_thread import run_sync
from mcp.server import MCPServer
from pydantic import Field, WithJsonSchema

from coordinator.engine.core.backend import Backend
from coordinator.features.agents import own_attempt
from coordinator.features.hosted import graphs, interruptions
from coordinator.features.hosted import tasks as hosted
from coordinator.features.hosted.driver import Driver, run_of_task, which_run
from coordinator.mcp import coordinator_replies as replies
from coordinator.mcp.tools import Text, Tools, driver_of
from coordinator.views import reports
from wavelease import prompts
from wavelease.api.wire import CleanupRequest, PathsRequest, SubtaskRequest
from wavelease.errors import invalid
from wavelease.plan.model import Agent

_STRINGS = {"type": "array", "items": {"type": "string"}}
_TASK = {
    "type": "object",
    "required": ["alias", "description"],
    "properties": {
        **{name: {"type": "string"} for name in ("alias", "agent", "description", "model")},
        "depends_on": {**_STRINGS, "description": "Aliases."},
        "writes": {**_STRINGS, "description": "Paths to lease. Omitted: all. Empty: as it goes."},
        "passes": {"type": "integer"},
        "schema": {"type": "object", "description": "A JSON Schema for its result."},
    },
}
Tasks = Annotated[list[Annotated[dict[str, Any], WithJsonSchema(_TASK)]], Field(min_length=1)]


def create(backend: Backend) -> MCPServer:
    return all_tools(backend, {}).server


def all_tools(backend: Backend, more_agents: Mapping[str, Agent]) -> Tools:
    tools = Tools("wavelease", "Coordinates tasks and path leases. Call overview first.", driver_of)
    _teaching(tools, backend, more_agents)
    for add in (_graphs, _tasks, _runs):
        add(tools, backend)
    return tools


def _teaching(tools: Tools, backend: Backend, more_agents: Mapping[str, Agent]) -> None:
    @tools.server.resource("coordinator://overview", name="overview", mime_type="text/markdown")
    def guide() -> str:
        """How to drive a run."""
        return prompts.text("coordinate")

    @tools.server.prompt()
    def coordinate(goal: str = "") -> str:
        """Cut a goal into tasks, and see them through under path leases."""
        return guide() + (f"\nThe goal: {goal}" if goal else "")

    @tools.reads
    def overview(caller: Driver) -> str:
        """How to drive a run: the loop and the tools. Call this first."""
        return str(guide())

    @tools.reads
    def agents(caller: Driver, action: Literal["list", "get"], agent: Text | None = None) -> object:
        """List the agents that tasks can name, before planning; or get the persona to act as."""
        known = {**graphs.agents(backend, caller), **more_agents}
        return replies.roster(known) if action == "list" else replies.agent(known, agent)


def _graphs(tools: Tools, backend: Backend) -> None:
    @tools.writes
    def create_graph(
        caller: Driver,
        tasks: Tasks,
        goal: str | None = None,
        target_entry_id: int | str | None = None,
        run_id: str | None = None,
        rigor: Literal["low", "medium", "high"] | None = None,
        max_extensions: int = 0,
        dispatch: Literal["host", "fleet"] = "host",
        repo: str | None = None,
    ) -> object:
        """Start a run from a graph of tasks. You do them; with dispatch fleet, workers do."""
        fields: graphs.Fields = {"tasks": [*tasks], "goal": goal, "run_id": run_id, "rigor": rigor}
        fields |= {"max_extensions": max_extensions, "dispatch": dispatch, "repo": repo}
        fields["labels"] = {} if target_entry_id is None else {replies.TARGET: target_entry_id}
        plan, run = graphs.create(backend, caller, fields)
        return replies.created(
            plan, reports.report(backend, caller.principal, run.run_id), run.warnings
        )

    @tools.writes
    def extend_graph(
        caller: Driver,
        tasks: Tasks,
        after_task_ids: list[Text],
        context: str | None = None,
        run_id: Text | None = None,
        force: bool = False,
        reason: str | None = None,
    ) -> object:
        """Add tasks, such as a fix and a new check, after tasks that have ended or failed.

        The first follows after_task_ids and gets context. Past the soft cap, pass force and reason.
        """
        if after_task_ids:
            run_id = run_of_task(backend, caller, after_task_ids[0], run_id)
        run_id = which_run(backend, caller, run_id)
        extended = graphs.extend(
            backend, caller, run_id, tasks, after_task_ids, context, force, reason
        )
        return replies.extended(extended, after_task_ids)

    @tools.reads
    def get_report(caller: Driver, run_id: Text | None = None) -> object:
        """How a run stands: counts, and each task's status. Use it at the end, or when lost."""
        chosen = which_run(backend, caller, run_id, or_latest=True)
        return replies.report(reports.report(backend, caller.principal, chosen))


def _tasks(tools: Tools, backend: Backend) -> None:
    def where(caller: Driver, task_id: str, run_id: str | None) -> tuple[Any, ...]:
        return backend, caller.principal, run_of_task(backend, caller, task_id, run_id), task_id

    @tools.reads
    def get_ready_tasks(caller: Driver, run_id: Text | None = None) -> object:
        """The tasks whose dependencies are done. Call it after each result."""
        chosen = which_run(backend, caller, run_id, or_latest=True)
        return hosted.ready(backend, caller.principal, chosen)

    @tools.writes
    def claim_task(caller: Driver, task_id: Text, run_id: Text | None = None) -> object:
        """Take a ready task and lease its paths, before you work on it. If blocked, try later."""
        return hosted.claim(*where(caller, task_id, run_id))

    @tools.reads
    def get_task_context(caller: Driver, task_id: Text, run_id: Text | None = None) -> object:
        """A task with its predecessors' results. Read it before you start the task."""
        return hosted.get_context(*where(caller, task_id, run_id))

    @tools.writes
    async def manage_paths(
        caller: Driver,
        action: Literal["acquire", "release"],
        task_id: Text,
        paths: list[str] | None = None,
        timeout_seconds: float = 30,
        run_id: Text | None = None,
    ) -> object:
        """Lease more paths for a claimed task before you write them; or release some, or all."""
        request = PathsRequest(action=action, paths=paths or [], timeout_seconds=timeout_seconds)
        attempt = await run_sync(lambda: hosted.as_its_attempt(*where(caller, task_id, run_id)))
        reply = await own_attempt.manage_paths(backend, attempt, request)
        return reply.model_dump(exclude={"blocked", "held_by"}) if reply.granted else reply

    @tools.writes
    def record_pass(
        caller: Driver, task_id: Text, summary: str | None = None, run_id: Text | None = None
    ) -> object:
        """Count one pass over a claimed task. Use it when passes_total is above 1."""
        attempt = hosted.as_its_attempt(*where(caller, task_id, run_id))
        return own_attempt.record_pass(backend, attempt, summary)

    @tools.writes
    def submit_result(
        caller: Driver, task_id: Text, result: str, success: bool = True, run_id: Text | None = None
    ) -> object:
        """End a claimed task, and free its leases. Pass success false if it or its check failed."""
        chosen = run_of_task(backend, caller, task_id, run_id)
        return hosted.submit_result(backend, caller.principal, chosen, task_id, result, success)


def _runs(tools: Tools, backend: Backend) -> None:
    @tools.writes
    def track_subtask(
        caller: Driver,
        run_id: Text,
        label: str,
        status: Literal["started", "completed", "failed"] = "started",
        agent: str | None = None,
        note: str | None = None,
        subtask_id: str | None = None,
    ) -> object:
        """Show work that is outside the graph, as it starts and ends. It keeps the run alive."""
        request = SubtaskRequest(
            label=label, status=status, agent=agent, note=note, subtask_id=subtask_id
        )
        return hosted.track_subtask(backend, caller.principal, run_id, request)

    @tools.destroys
    def manage_runs(
        caller: Driver,
        action: Literal["resume", "cleanup", "finalize"],
        run_id: Text | None = None,
        max_age_seconds: float = 1800,
        dry_run: bool = False,
        repo: str | None = None,
    ) -> object:
        """After an interruption. resume: running tasks go back to pending. finalize: cancel what is
        unfinished and keep the results. cleanup: archive runs that are quiet for max_age_seconds.
        """
        request = CleanupRequest(
            run_id=run_id, max_age_seconds=max_age_seconds, dry_run=dry_run, repo=repo
        )
        if action == "cleanup":
            request.repo = request.repo or caller.repo
            workspace = None if request.repo else caller.workspace
            return interruptions.cleanup(backend, caller.principal, request, workspace)
        if dry_run or (repo and action == "resume"):
            message = "dry_run is for cleanup alone, and a run is resumed from its own repository."
            raise invalid(message)
        there = Driver(caller.principal, repo) if repo else caller
        chosen = which_run(backend, there, run_id, recovering=True)
        if action == "resume":
            return replies.run(interruptions.resume(backend, caller.principal, chosen))
        return replies.run(interruptions.finalize(backend, caller.principal, chosen, request))
