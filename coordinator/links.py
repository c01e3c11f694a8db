"""The paths of the board's pages."""

from urllib.parse import quote, urlencode


def to_run(run_id: str, part: str = "", **query: object) -> str:
    return with_query("/runs/" + quote(run_id, safe="") + (part and f"/{part}"), **query)


def to_task(run_id: str, alias: str, part: str = "task", **query: object) -> str:
    """The alias is in the query, as it may hold slashes."""
    return to_run(run_id, part, alias=alias, **query)


def to_initiative(name: str, verb: str = "") -> str:
    return "/initiatives/" + quote(name, safe="") + (verb and f"/{verb}")


def to_source(initiative: str, ref: str) -> str:
    """For what a consult cites, or a backlog task is linked to."""
    kind, _, id_ = ref.partition(":")
    pages = {
        "run": to_run(id_),
        "decision": to_decision(id_),
        "kb": f"/knowledge/{id_}",
        "task": with_query(to_initiative(initiative, "backlog"), task=id_),
    }
    return pages.get(kind, to_initiative(initiative))


def to_session(session_id: str) -> str:
    return "/telemetry/" + quote(session_id, safe="")


def to_file(file_id: int, thumbnail: bool = False) -> str:
    return f"/files/{file_id}" + "?thumbnail=true" * thumbnail


def to_decision(decision_id: str) -> str:
    return f"/decisions/{decision_id}"


def with_query(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def to_review(run_id: str, commit: str | None = None, since: str = "base", **query: object) -> str:
    return to_run(run_id, "review", commit=commit, since=since if since != "base" else "", **query)
