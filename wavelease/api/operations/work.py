"""The operations that agent workers and their agents call."""

from pydantic import BaseModel

from wavelease.api import wire
from wavelease.api.context import Context
from wavelease.api.exchange import Exchange, Exchanged
from wavelease.api.operations.declaring import get, post, put
from wavelease.api.program import Help, HelpRequest
from wavelease.api.talking import Heard
from wavelease.api.telemetry import (
    File,
    Upload,
    Wanted,
)


@post("workers", wire.Welcome, timeout=5)
def announce(presence: wire.Presence) -> BaseModel:
    return presence


@post("exchange", Exchanged, timeout=6)
def exchange(requests: Exchange) -> BaseModel:
    return requests


@get("attempts/{attempt_id}/conversation", wire.PackedConversation)
def conversation(attempt_id: str) -> None: ...


@put("attempts/{attempt_id}/conversation", wire.PackedConversation, timeout=15)
def save_conversation(attempt_id: str, packed: wire.PackedConversation) -> BaseModel:
    return packed


@post("attempts/{attempt_id}/messages", wire.Inbox, timeout=5)
def messages(attempt_id: str, heard: Heard) -> BaseModel:
    """People's messages to the attempt's task. Its worker calls this, and its agent's hook."""
    return heard


@get("attempts/{attempt_id}/artifacts", Wanted)
def wanted_artifacts(attempt_id: str) -> None: ...


@post("attempts/{attempt_id}/artifacts", File)
def add_artifact(attempt_id: str, upload: Upload) -> BaseModel:
    return upload


@get("attempt/context", Context)
def context() -> None: ...


@post("attempt/paths", wire.PathsReply, timeout=660)
def manage_paths(request: wire.PathsRequest) -> BaseModel:
    """Lease more paths, waiting up to `timeout_seconds` for them; or release some."""
    return request


@post("attempt/edits", wire.EditsReply)
def check_edits(request: wire.EditsRequest) -> BaseModel:
    """What the edit hook asks before an agent changes files."""
    return request


@post("attempt/help", Help)
def ask_for_help(request: HelpRequest) -> BaseModel:
    """The attempt then ends as `asked`, and the task's next one gets the result."""
    return request
