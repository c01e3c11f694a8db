"""/mcp/telemetry: what an agent logs about its work, inside the fleet or outside it."""

from collections import Counter
from typing import Annotated

from mcp.server import MCPServer
from pydantic import Field

from coordinator import links
from coordinator.engine.core.backend import Backend
from coordinator.features.hosted.driver import Driver
from coordinator.features.knowledge import entries, queries, usage
from coordinator.features.telemetry import (
    bodies,
    comparisons,
    records,
    sessions,
    states,
    stories,
    walkthroughs,
)
from coordinator.features.telemetry.files import records as files
from coordinator.features.telemetry.files.records import SCREENSHOT, About
from coordinator.mcp import learning, telemetry_texts
from coordinator.mcp.tools import Tools, driver_of
from coordinator.paging import MAX_PAGE
from wavelease.api.knowledge import Days, Glob, Query, Question, TokenBudget
from wavelease.api.logged_values import Line, Metadata, Number, Passage
from wavelease.api.telemetry import FileName, SessionEnd, SessionStart, Severity, Status, Upload
from wavelease.errors import invalid

Limit = Annotated[int, Field(ge=1, le=MAX_PAGE)]
Content = Annotated[str | None, Field(description="Base64. `wavelease mcp` fills it in for you.")]
Steps = Annotated[list[bodies.PlannedStep], Field(min_length=1, max_length=records.MOST_SHOWN)]


def create(backend: Backend) -> MCPServer:
    instructions = "Log your work from log_session_start on, and ask what earlier work has taught."
    tools = Tools("wavelease-telemetry", instructions, driver_of)
    for add in (_sessions, _files, _plans, _walkthroughs, _coordinators, _knowledge):
        add(tools, backend)
    return tools.server


def _sessions(tools: Tools, backend: Backend) -> None:
    @tools.writes
    def log_session_start(caller: Driver, fields: SessionStart) -> object:
        """Begin a session for one piece of work. The other tools take its session_id."""
        session = sessions.start(backend, caller.principal, fields, caller.repo)
        return {"session_id": session.id, "user_email": session.user}

    @tools.writes
    def log_event(caller: Driver, session_id: Line, fields: bodies.Event) -> object:
        """Note something that you decided, did or met. Tokens are those since your last event."""
        return {"event_id": records.log_event(backend, caller.principal, session_id, fields)}

    @tools.writes
    def log_iteration(caller: Driver, session_id: Line, fields: bodies.Iteration) -> object:
        """Note one round of failing and fixing."""
        return {"iteration_id": records.log(backend, caller.principal, session_id, fields)}

    @tools.writes
    def log_session_end(caller: Driver, session_id: Line, fields: SessionEnd) -> object:
        """End a session. A total counts only if it is larger than the events' sum. final_result
        has tests_passed, lint_passed, typecheck_passed, pr_url and pr_number."""
        ended = sessions.end(backend, caller.principal, session_id, fields)
        totals = ("tokens", "input_tokens", "output_tokens", "iterations")
        return {
            "session_id": ended.id,
            "status": ended.status,
            "duration": ended.duration,
            **{f"total_{name}": getattr(ended, name) for name in totals},
        }

    @tools.reads
    def get_session_summary(caller: Driver, session_id: Line | None = None) -> str:
        """A session, a fleet run or an attempt, in words. By default the latest."""
        return telemetry_texts.summary(stories.story(backend, caller.principal, session_id))

    @tools.reads
    def list_sessions(
        caller: Driver,
        limit: Limit = 10,
        status: Status | None = None,
        parent_session_id: Line | None = None,
        user_email: Line | None = None,
    ) -> object:
        """Top-level sessions and fleet runs, newest first; or the children of one."""
        wanted = sessions.Filter(limit, status, parent_session_id, user_email)
        shown = {"id", "kind", "worktree", "ticket", "status", "iterations", "tokens"}
        shown |= {"duration", "started", "user"}
        found = sessions.list_sessions(backend, caller.principal, wanted)
        return [one.model_dump(include=shown) for one in found]


def _files(tools: Tools, backend: Backend) -> None:
    @tools.writes
    def log_screenshot(
        caller: Driver,
        session_id: Line,
        phase: Line,
        description: Passage,
        file_path: FileName,
        iteration_number: Number | None = None,
        event_id: Number | None = None,
        content: Content = None,
    ) -> object:
        """Keep a copy of a PNG, JPEG, GIF or WebP image."""
        about = About(event_id, {"phase": phase, "iteration_number": iteration_number}, True)
        upload = _upload(file_path, content, SCREENSHOT, description)
        file = files.add(backend, caller.principal, session_id, upload, about)
        return {"screenshot_id": file.file_id}

    @tools.writes
    def log_artifact(
        caller: Driver,
        session_id: Line,
        file_path: FileName,
        artifact_type: Line,
        description: Passage,
        metadata: Metadata | None = None,
        event_id: Number | None = None,
        content: Content = None,
    ) -> object:
        """Keep a copy of any file of up to 20 MB."""
        upload = _upload(file_path, content, artifact_type, description)
        about = About(event_id, metadata or {})
        file = files.add(backend, caller.principal, session_id, upload, about)
        return {"artifact_id": file.file_id}

    @tools.reads
    def get_comparison_results(
        caller: Driver, session_id: Line, min_severity: Severity = Severity.GOOD
    ) -> object:
        """What `wavelease compare` found, the worst first."""
        found = comparisons.results(backend, caller.principal, session_id)
        board, images = backend.settings.public_url or "", ("before", "after", "difference")
        results = [
            one.model_dump(exclude=set(images))
            | {f"{n}_url": (id_ := getattr(one, n)) and board + links.to_file(id_) for n in images}
            for one in found
            if one.severity.is_at_least(min_severity)
        ]
        summary = dict.fromkeys(Severity, 0) | Counter(one.severity for one in found)
        return {"results": results, "summary": summary, "total": len(results)}


def _plans(tools: Tools, backend: Backend) -> None:
    @tools.writes
    def create_plan(caller: Driver, session_id: Line, steps: Steps) -> object:
        """Write down the steps that you mean to take."""
        ids = records.create_plan(backend, caller.principal, session_id, steps)
        return {"step_ids": ids, "total_steps": len(ids)}

    @tools.writes
    def update_plan_step(caller: Driver, step_id: Number, fields: bodies.Progress) -> object:
        """Say how a step stands."""
        records.update_step(backend, caller.principal, step_id, fields)
        return {"updated": True}

    @tools.reads
    def get_plan(caller: Driver, session_id: Line) -> str:
        """A session's steps, or a fleet run's tasks."""
        steps = stories.plan(backend, caller.principal, session_id)
        return telemetry_texts.plan(steps) or "It has no plan."


def _walkthroughs(tools: Tools, backend: Backend) -> None:
    @tools.writes
    def log_walkthrough_start(caller: Driver, fields: bodies.WalkthroughStart) -> object:
        """Begin trying an application as its user would. It joins your session in progress."""
        return {"walkthrough_id": walkthroughs.start(backend, caller.principal, fields)}

    @tools.writes
    def log_walkthrough_action(caller: Driver, fields: bodies.Action) -> object:
        """Note one thing that you did or checked."""
        return {"action_id": walkthroughs.log_action(backend, caller.principal, fields)}

    @tools.writes
    def log_walkthrough_screenshot(
        caller: Driver,
        walkthrough_id: Number,
        name: Line,
        file_path: FileName | None = None,
        image_data: str | None = None,
        annotation: Passage = "",
        action_id: Number | None = None,
    ) -> object:
        """Keep an image, from a file or as base64."""
        if not (file_path or image_data):
            raise invalid("Give file_path or image_data.")
        upload = _upload(name, image_data, SCREENSHOT, annotation, "image_data")
        file = walkthroughs.add_screenshot(
            backend, caller.principal, walkthrough_id, action_id, upload
        )
        return {"screenshot_id": file.file_id}

    @tools.writes
    def log_walkthrough_end(
        caller: Driver, walkthrough_id: Number, fields: bodies.WalkthroughEnd
    ) -> object:
        """Say how it went."""
        walkthroughs.end(backend, caller.principal, walkthrough_id, fields)
        return {"ended": True}


def _coordinators(tools: Tools, backend: Backend) -> None:
    @tools.writes
    def save_coordinator_state(caller: Driver, session_id: Line, fields: states.Update) -> object:
        """Keep what you coordinate, under any session_id. Workspaces merge by id, and decisions
        add up; pending_tasks and notes replace the earlier ones."""
        state = states.save(backend, caller.principal, session_id, fields)
        return {"saved": True, "workspace_count": len(state.workspaces)}

    @tools.reads
    def get_coordinator_state(caller: Driver, session_id: Line | None = None) -> str:
        """What you saved, with its snapshots. By default the latest."""
        found = states.latest(backend, caller.principal, session_id, 1)
        return telemetry_texts.state(found[0]) if found else "You have saved no such state."

    @tools.reads
    def list_coordinator_sessions(caller: Driver, limit: Limit = 5) -> object:
        """Your saved states, newest first."""
        return [
            {
                "session_id": one.session_id,
                "started": one.started,
                "last_updated": one.at,
                "workspaces": len(one.state.workspaces),
                "pending_tasks": len(one.state.pending_tasks or ()),
                "decisions": len(one.state.decisions),
            }
            for one in states.latest(backend, caller.principal, None, limit)
        ]

    @tools.writes
    def compact_coordinator_context(
        caller: Driver, session_id: Line, fields: states.Snapshot
    ) -> object:
        """Append a snapshot to go on from, before your context is cut."""
        state = states.compact(backend, caller.principal, session_id, fields)
        return {"compacted": True, "snapshot_count": len(state.snapshots)}


def _knowledge(tools: Tools, backend: Backend) -> None:
    @tools.writes
    def log_insight(caller: Driver, session_id: Line, fields: learning.Insight) -> object:
        """Record a lesson. Later tasks get it if they write its file_patterns (globs), or fail
        with its error_patterns. With the category `preference`, it is your user's to confirm."""
        where = caller.repo, caller.workspace
        return learning.log(backend, caller.principal, fields, session_id, *where)

    @tools.writes
    def validate_insight(caller: Driver, insight_id: Number) -> object:
        """Say that you have found an insight to be true."""
        return entries.validate(backend, caller.principal, insight_id)

    @tools.reads
    def query_knowledge(
        caller: Driver,
        category: Line | None = None,
        file_pattern: Glob | None = None,
        limit: Annotated[int, Field(ge=1, le=200)] = 20,
    ) -> str:
        """Insights, and your user's preferences, by confidence."""
        who = caller.principal
        return queries.insights(backend, who, caller.repo, category, file_pattern, limit)

    @tools.reads
    def query_knowledge_base(
        caller: Driver, query: Question, max_tokens: TokenBudget = 2_000
    ) -> object:
        """Search pages, insights and preferences. Gives the index, and then the best entries."""
        request = Query(query=query, max_tokens=max_tokens, repo=caller.repo)
        return queries.ask(backend, caller.principal, request)

    @tools.reads
    def kb_usage(caller: Driver, days: Days = 30) -> object:
        """What is asked most, what is not found, what is cited, and how token use is moving."""
        return usage.usage(backend, caller.principal, days)


def _upload(
    path: str, content: str | None, kind: str, description: str, argument: str = "content"
) -> Upload:
    if content is None:
        raise invalid(
            "The server reads no file of yours. Connect through `wavelease mcp telemetry`, which "
            f"reads file_path on your side; or pass the file in base64, as `{argument}`.",
        )
    return Upload(name=path, content=content, artifact_type=kind, description=description)
