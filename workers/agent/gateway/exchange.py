"""The agent's side of one HTTP call, over ASGI."""

from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any

from workers.agent.gateway.apis import error_body

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

LARGEST_REQUEST = 64_000_000


class Exchange:
    def __init__(self, scope: Message, receive: Receive, send: Send) -> None:
        self.method: str = scope["method"]
        self.path: str = scope["path"]
        query = scope["query_string"].decode("latin-1")
        self.target: str = scope["raw_path"].decode("latin-1") + (query and f"?{query}")
        self.headers = [(k.decode("latin-1"), v.decode("latin-1")) for k, v in scope["headers"]]
        self.content = b""
        self.has_begun = False
        self._receive = receive
        self._send = send

    async def read(self) -> bool:
        """False if the request is too large, or the agent has left."""
        pieces, size = list[bytes](), 0
        while (message := await self._receive())["type"] == "http.request":
            pieces.append(message["body"])
            if (size := size + len(message["body"])) > LARGEST_REQUEST:
                await self.refuse(413, f"a request may have {LARGEST_REQUEST // 10**6} MB")
                break
            if not message.get("more_body"):
                self.content = b"".join(pieces)
                return True
        return False

    async def until_over(self) -> None:
        await self._receive()

    async def begin(self, status: int, headers: Iterable[tuple[bytes, bytes]]) -> None:
        self.has_begun = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, piece: bytes, is_last: bool = False) -> None:
        if piece or is_last:
            await self._send(
                {"type": "http.response.body", "body": piece, "more_body": not is_last}
            )

    async def answer(self, status: int, headers: list[tuple[bytes, bytes]], content: bytes) -> None:
        await self.begin(status, [*headers, (b"content-length", b"%d" % len(content))])
        await self.write(content, is_last=True)

    async def refuse(self, status: int, words: str) -> None:
        await self.answer(status, [(b"content-type", b"application/json")], error_body(words))
