"""The agent worker's calls to the coordinator."""

from wavelease.api import wire
from wavelease.api.exchange import require_our_protocol
from wavelease.api.operations import work
from wavelease.api.talking import Heard
from wavelease.api.telemetry import Upload
from workers.agent.link.exchanger import Exchanger
from workers.agent.link.http_client import connect

_LINGER = 0.02


class Link:
    def __init__(self, url: str, token: str | None) -> None:
        self._send = connect(url, token).send
        self._exchanger = Exchanger(lambda requests: self._send(work.exchange(requests)))

    def announce(self, presence: wire.Presence) -> wire.Welcome:
        welcome = self._send(work.announce(presence.model_copy(update={"protocol": wire.PROTOCOL})))
        require_our_protocol(welcome.protocol)
        return welcome

    def claim(self, claim: wire.Claim) -> wire.ClaimReply:
        reply: wire.ClaimReply = self._exchanger.send("claims", claim)
        return reply

    def heartbeat(self, attempt_id: str, beat: wire.Heartbeat) -> wire.HeartbeatReply:
        """All slots beat at the same moments, so one that asks for nothing waits for the rest."""
        size, linger = len(beat.log) + len(beat.raw), 0 if beat.usage or beat.ask else _LINGER
        reply: wire.HeartbeatReply = self._exchanger.send(
            "heartbeats", (attempt_id, beat), size, linger
        )
        return reply

    def finish(self, attempt_id: str, report: wire.Finish) -> wire.FinishReply:
        size = len(report.log) + len(report.raw) + len(report.result or "")
        reply: wire.FinishReply = self._exchanger.send("finishes", (attempt_id, report), size)
        return reply

    def messages(self, attempt_id: str, heard: list[str]) -> wire.Inbox:
        return self._send(work.messages(attempt_id, Heard(message_ids=heard)))

    def wanted_artifacts(self, attempt_id: str) -> list[str]:
        return self._send(work.wanted_artifacts(attempt_id)).paths

    def add_artifact(self, attempt_id: str, upload: Upload) -> None:
        self._send(work.add_artifact(attempt_id, upload))

    def conversation(self, attempt_id: str) -> wire.PackedConversation:
        return self._send(work.conversation(attempt_id))

    def save_conversation(self, attempt_id: str, packed: wire.PackedConversation) -> None:
        self._send(work.save_conversation(attempt_id, packed))
