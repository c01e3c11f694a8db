"""A model's conversation, packed so that it can go on anywhere: on a worker, or with a person."""

import base64
import json
import zlib
from dataclasses import asdict, dataclass, field

from wavelease.api.wire import MAX_CONVERSATION, PackedConversation

MAX_UNPACKED = 200_000_000

Files = dict[str, str]
"""Those in which its harness keeps it, by their paths in the harness's own folder."""


@dataclass
class Conversation:
    harness: str
    id: str | None = None
    passes: list[str] = field(default_factory=list)
    """The last message of each pass that is done."""
    task_id: str = ""
    """The task that it has last been given. A follow-up or a fix is another."""
    heard: list[str] = field(default_factory=list)
    """The ids of the people's messages that it holds."""
    kind: str = ""
    """Its harness's, which may have another name."""

    def pack(self, files: Files) -> PackedConversation:
        """Raises `ValueError` if it is too large."""
        packed = base64.b64encode(zlib.compress(json.dumps([asdict(self), files]).encode()))
        if len(packed) > MAX_CONVERSATION:
            raise ValueError("it is too large")
        return PackedConversation(content=packed.decode())

    @classmethod
    def unpack(cls, packed: PackedConversation) -> tuple["Conversation", Files]:
        """Raises `ValueError` if it cannot be read."""
        try:
            text = zlib.decompressobj().decompress(base64.b64decode(packed.content), MAX_UNPACKED)
            fields, files = json.loads(text)
            return cls(**fields), dict(files)
        except (zlib.error, TypeError) as error:
            raise ValueError(str(error)) from None
