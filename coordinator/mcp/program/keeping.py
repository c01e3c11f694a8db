"""The tools for what is kept: the backlog, the knowledge base, and SQL."""

from typing import Literal

from pydantic import JsonValue

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.assignments import starting, threads
from coordinator.features.initiatives import backlog_editing
from coordinator.features.knowledge import entries, queries
from coordinator.features.program import owning
from coordinator.mcp.program.caller import Caller
from coordinator.mcp.tools import Text, Tools
from coordinator.paging import Window
from coordinator.views.sql.query import query as run_query
from coordinator.views.sql.views import COLUMNS
from wavelease.api.actions import BacklogTask, CommentRequest, TaskChange, TaskFields, TaskNumber
from wavelease.api.knowledge import EntryRequest, Query
from wavelease.api.logged_values import Number
from wavelease.api.operations.declaring import body_of
from wavelease.api.program import SqlRequest
from wavelease.errors import needed


def add_to(tools: Tools, backend: Backend) -> None:
    @tools.writes
    def backlog(
        caller: Caller,
        action: Literal["list", "show", "add", "change", "comment"],
        initiative_id: Text,
        number: TaskNumber | None = None,
        task: dict[str, JsonValue] | None = None,
        text: Text | None = None,
        after: Text | None = None,
    ) -> object:
        """An initiative's tasks that are in no run yet. `task` has any of title, description,
        priority, status, assignee, repo, due_date and cycle. An agent as assignee, such as
        engineer, starts a run, and gets the `text` of a comment."""
        about = (*caller.who, initiative_id)
        if action == "list":
            return backlog_editing.list_tasks(*about, False, Window(after, 50))
        if action == "show":
            found = backlog_editing.get(*about, needed(number, "number"))
            return {
                "task": found,
                "comments": threads.list_comments(*about, number, Window(after, 20)),
            }
        with caller.holding(*owning.concerned(*caller.who, initiative=initiative_id)):
            if action == "add":
                return _with_notes(
                    about, starting.add(*about, body_of(TaskFields, **needed(task, "task")))
                )
            if action == "change":
                wanted = body_of(TaskChange, **needed(task, "task"))
                return _with_notes(about, starting.amend(*about, needed(number, "number"), wanted))
            return threads.add(*about, needed(number, "number"), body_of(CommentRequest, text=text))

    @tools.writes
    def knowledge(
        caller: Caller,
        action: Literal["query", "list", "show", "add"],
        query: Text | None = None,
        entry_id: Number | None = None,
        title: Text | None = None,
        body: Text | None = None,
        product: Text | None = None,
        repo: Text | None = None,
    ) -> object:
        """What people and agents have written down. query and list look at this repository, or
        `repo`. add writes a page for the product."""
        where = repo or caller.repo
        if action == "query":
            return queries.ask(
                *caller.who, body_of(Query, query=needed(query, "query"), repo=where)
            )
        if action == "list":
            page = queries.list_entries(*caller.who, queries.Filter(query, repo=where), Window())
            return [one.model_dump(include={"entry_id", "kind", "title"}) for one in page.items]
        if action == "show":
            return queries.get(*caller.who, needed(entry_id, "entry_id"))
        new = body_of(EntryRequest, title=title, body=body, product=caller.product(product))
        with caller.holding(caller.product(product)):
            return {"entry_id": entries.add(*caller.who, new, inferred=True).entry_id}

    def query_state(
        caller: Caller,
        sql: Text,
        parameters: list[str | int | float | None] | None = None,
        since: Text | None = None,
    ) -> object:
        asked = body_of(SqlRequest, sql=sql, parameters=parameters or [], since=since)
        return run_query(*caller.who, asked).rows

    views = "; ".join(f"{name}({columns})" for name, columns in COLUMNS.items())
    query_state.__doc__ = f"""One SELECT in SQLite's dialect, with ? for parameters and times as
    datetime() gives them, over {views}."""
    tools.reads(query_state)


def _with_notes(about: tuple[Backend, Principal, str], task: BacklogTask) -> object:
    """They say why no run was started."""
    thread = threads.list_comments(*about, task.number, Window()).items
    return dict(task) | {"notes": [one.text for one in thread if one.kind == "note"][-3:]}
