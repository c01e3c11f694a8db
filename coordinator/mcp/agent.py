"""/mcp/agent: the tools of a running attempt. Each costs every agent tokens, so they are few."""

from typing import Literal

from mcp.server import MCPServer

from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features import specialists
from coordinator.features.agents import own_attempt
from coordinator.features.consults import staging
from coordinator.features.knowledge import entries, queries
from coordinator.features.runs import answers
from coordinator.features.telemetry.files import of_attempts
from coordinator.features.telemetry.files.records import About
from coordinator.mcp import learning
from coordinator.mcp.tools import Tools
from wavelease.api.actions import Confirmation, Suggestion
from wavelease.api.decisions import DecisionRequest
from wavelease.api.knowledge import Query, Question, TokenBudget
from wavelease.api.logged_values import Line, Metadata, Number, Passage
from wavelease.api.program import HelpRequest
from wavelease.api.telemetry import FileName, Upload
from wavelease.api.wire import PathsRequest, SubtaskRequest


def create(backend: Backend) -> MCPServer:
    return all_tools(backend).server


def all_tools(backend: Backend) -> Tools:
    tools = Tools("wavelease", "Tools for the task that you are working on.")

    @tools.reads
    def get_task_context(caller: Principal) -> object:
        """Your task, with your predecessors' results in full. Use it if the prompt cut one."""
        return own_attempt.get_context(backend, caller)

    @tools.writes
    async def manage_paths(
        caller: Principal,
        action: Literal["acquire", "release"],
        paths: list[str] | None = None,
        timeout_seconds: float = 30,
    ) -> object:
        """Lease paths before you change any outside your lease, or release ones you do not need.

        Paths count from the repository's root, and cover all below them.
        """
        request = PathsRequest(action=action, paths=paths or [], timeout_seconds=timeout_seconds)
        return await own_attempt.manage_paths(backend, caller, request)

    @tools.writes
    def ask(
        caller: Principal, question: str, options: list[str] | None = None, deviation: bool = False
    ) -> object:
        """Ask a person, when you cannot go on without their answer. Then end your turn.

        Set deviation to ask for leave to depart from your task.
        """
        caller.require(Capability.OWN_ATTEMPT)
        kind = "deviation" if deviation else "question"
        fields = {"question": question, "options": options or [], "class": kind}
        decision = answers.ask(backend, caller, DecisionRequest.model_validate(fields))
        then = "End your turn now. Your work is saved, and you will be resumed with the answer."
        return {"decision_id": decision.decision_id, "status": decision.status, "next": then}

    @tools.writes
    def ask_for_help(caller: Principal, fields: HelpRequest) -> object:
        """Have another agent advise you, or change what blocks you outside your paths. It sees
        only your description, and none of your unlanded work. Then end your turn."""
        then = "End your turn now. Your work is saved, and you will be resumed with its result."
        return {"task": specialists.ask_for_help(backend, caller, fields).alias, "next": then}

    @tools.writes
    def record_pass(caller: Principal, summary: str | None = None) -> object:
        """Note what a pass over your work has found or changed."""
        return own_attempt.record_pass(backend, caller, summary)

    @tools.writes
    def track_subtask(
        caller: Principal,
        label: str,
        status: Literal["started", "completed", "failed"] = "started",
        agent: str | None = None,
        note: str | None = None,
        subtask_id: str | None = None,
    ) -> object:
        """Show people a long piece of your work, as it starts and as it ends."""
        request = SubtaskRequest(
            label=label, status=status, agent=agent, note=note, subtask_id=subtask_id
        )
        return own_attempt.track_subtask(backend, caller, request)

    @tools.writes
    def propose_action(
        caller: Principal, fields: Suggestion, confirmation: Confirmation | None = None
    ) -> object:
        """Propose a change to your initiative's backlog, for a person to execute. Go on meanwhile.

        create_task takes title, and any of description, priority, assignee, due_date and cycle.
        link_task and each set_ kind take task. draft_spec takes title, path and description.
        """
        action = staging.propose(backend, caller, fields, confirmation)
        return action.model_dump(include={"action_id", "status", "preview"})

    _knowledge(tools, backend)
    return tools


def _knowledge(tools: Tools, backend: Backend) -> None:
    @tools.reads
    def query_knowledge_base(
        caller: Principal, query: Question, max_tokens: TokenBudget = 2_000
    ) -> object:
        """Search what people and earlier agents have written down about this repository."""
        caller.require(Capability.OWN_ATTEMPT)
        return queries.ask(backend, caller, Query(query=query, max_tokens=max_tokens))

    @tools.writes
    def log_insight(caller: Principal, fields: learning.Insight) -> object:
        """Record a lesson. Later tasks get it if they write its file_patterns (globs), or fail
        with its error_patterns."""
        caller.require(Capability.OWN_ATTEMPT)
        return learning.log(backend, caller, fields)

    @tools.writes
    def validate_insight(caller: Principal, insight_id: Number) -> object:
        """Say that you have found an insight to be true."""
        caller.require(Capability.OWN_ATTEMPT)
        return entries.validate(backend, caller, insight_id)

    @tools.writes
    def log_artifact(
        caller: Principal,
        file_path: FileName,
        artifact_type: Line,
        description: Passage,
        metadata: Metadata | None = None,
    ) -> object:
        """Keep a file for people to see, as it is when you end. Give its path from the
        repository's root."""
        wanted = Upload(
            name=file_path, content="", artifact_type=artifact_type, description=description
        )
        about = About(details=metadata or {})
        return {"artifact_id": of_attempts.want(backend, caller, wanted, about)}
