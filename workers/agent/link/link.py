"""The agent worker's calls to the coordinator."""

from wavelease.api import wire
from wavelease.api.operations import work
from wavelease.api.telemetry import Upload
from workers.agent.link.http_client import connect


class Link:
    def __init__(self, url: str, token: str | None) -> None:
        self._send = connect(url, token).send

    def announce(self, presence: wire.Presence) -> wire.Welcome:
        return self._send(work.announce(presence))

    def claim(self, claim: wire.Claim) -> wire.ClaimReply:
        return self._send(work.claim(claim))

    def heartbeat(self, attempt_id: str, beat: wire.Heartbeat) -> wire.HeartbeatReply:
        return self._send(work.heartbeat(attempt_id, beat))

    def finish(self, attempt_id: str, report: wire.Finish) -> wire.FinishReply:
        return self._send(work.finish(attempt_id, report))

    def wanted_artifacts(self, attempt_id: str) -> list[str]:
        return self._send(work.wanted_artifacts(attempt_id)).paths

    def add_artifact(self, attempt_id: str, upload: Upload) -> None:
        self._send(work.add_artifact(attempt_id, upload))

    def conversation(self, attempt_id: str) -> wire.PackedConversation:
        return self._send(work.conversation(attempt_id))

    def save_conversation(self, attempt_id: str, packed: wire.PackedConversation) -> None:
        self._send(work.save_conversation(attempt_id, packed))
