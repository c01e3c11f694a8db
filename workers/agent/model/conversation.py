"""A model's conversation, packed so that the task's next attempt can go on with it, anywhere."""

import base64
import json
import os
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from wavelease.api.wire import MAX_CONVERSATION, PackedConversation
from workers.folders import plain_files, read_plain

_MAX_UNPACKED = 200_000_000


@dataclass
class Conversation:
    harness: str
    id: str | None = None
    passes: list[str] = field(default_factory=list)
    """The last message of each pass that is done."""

    def pack(self, memory: Path, mask: Callable[[str], str]) -> PackedConversation:
        """Raises `ValueError` if it is too large."""
        files, room = {}, _MAX_UNPACKED
        for file in plain_files(memory):
            room -= len(content := read_plain(file, most=room))
            files[str(file.relative_to(memory))] = mask(os.fsdecode(content))
        packed = base64.b64encode(zlib.compress(json.dumps([asdict(self), files]).encode()))
        if room <= 0 or len(packed) > MAX_CONVERSATION:
            raise ValueError("it is too large")
        return PackedConversation(content=packed.decode())

    @classmethod
    def unpack(cls, packed: PackedConversation, memory: Path) -> "Conversation":
        """Raises `ValueError` if it cannot be read."""
        try:
            text = zlib.decompressobj().decompress(base64.b64decode(packed.content), _MAX_UNPACKED)
            fields, files = json.loads(text)
            for name, content in files.items():
                if not (file := (memory / name).resolve()).is_relative_to(memory.resolve()):
                    raise ValueError(f"{name!r} lies outside its folder")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(os.fsencode(content))
            return cls(**fields)
        except (zlib.error, TypeError, AttributeError) as error:
            raise ValueError(str(error)) from None
