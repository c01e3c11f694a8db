"""The agent worker's calls to the coordinator."""

from wavelease.api import wire
from wavelease.api.telemetry import File, Upload, Wanted
from wavelease.client.transport import Call
from workers.agent.link.http_client import connect


class Link:
    def __init__(self, url: str, token: str | None) -> None:
        self._send = connect(url, token).send

    def announce(self, presence: wire.Presence) -> wire.Welcome:
        return self._send(Call("POST", "workers", wire.Welcome, presence, timeout=5))

    def claim(self, claim: wire.Claim) -> wire.ClaimReply:
        return self._send(Call("POST", "claims", wire.ClaimReply, claim, timeout=10))

    def heartbeat(self, attempt_id: str, beat: wire.Heartbeat) -> wire.HeartbeatReply:
        path = f"attempts/{attempt_id}/heartbeat"
        return self._send(Call("POST", path, wire.HeartbeatReply, beat, timeout=5))

    def finish(self, attempt_id: str, report: wire.Finish) -> wire.FinishReply:
        path = f"attempts/{attempt_id}/finish"
        return self._send(Call("POST", path, wire.FinishReply, report, timeout=10))

    def wanted_artifacts(self, attempt_id: str) -> list[str]:
        return self._send(Call("GET", f"attempts/{attempt_id}/artifacts", Wanted)).paths

    def add_artifact(self, attempt_id: str, upload: Upload) -> None:
        self._send(Call("POST", f"attempts/{attempt_id}/artifacts", File, upload))

    def conversation(self, attempt_id: str) -> wire.PackedConversation:
        path = f"attempts/{attempt_id}/conversation"
        return self._send(Call("GET", path, wire.PackedConversation))

    def save_conversation(self, attempt_id: str, packed: wire.PackedConversation) -> None:
        path = f"attempts/{attempt_id}/conversation"
        self._send(Call("PUT", path, wire.PackedConversation, packed, timeout=15))
