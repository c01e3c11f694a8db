"""Puts a server on loopback far away: `distance.py PORT ITS_PORT ROUND_TRIP`."""

import asyncio
import sys
from contextlib import closing, suppress

PORT, ITS_PORT, ROUND_TRIP = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])


async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(2**16):
            asyncio.get_running_loop().call_later(ROUND_TRIP / 2, writer.write, data)
        await asyncio.sleep(ROUND_TRIP / 2)
        writer.write_eof()


async def connect(caller: asyncio.StreamReader, to_caller: asyncio.StreamWriter) -> None:
    await asyncio.sleep(ROUND_TRIP)  # The handshake.
    server, to_server = await asyncio.open_connection("127.0.0.1", ITS_PORT)
    with closing(to_caller), closing(to_server):
        await asyncio.gather(relay(caller, to_server), relay(server, to_caller))


async def serve() -> None:
    await (await asyncio.start_server(connect, "127.0.0.1", PORT)).serve_forever()


asyncio.run(serve())
