"""A TCP proxy on loopback that holds back each answer: `delay.py PORT TARGET_PORT MILLISECONDS`."""

import asyncio
import contextlib
import sys
import time

HOST = "127.0.0.1"
CHUNK_BYTES = 1 << 20


async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay_s: float) -> None:
    """Reads on while earlier bytes wait, so that it adds latency and does not limit throughput."""
    held: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(256)

    async def read() -> None:
        with contextlib.suppress(OSError):
            while chunk := await reader.read(CHUNK_BYTES):
                await held.put((time.monotonic() + delay_s, chunk))
        await held.put((0, b""))

    reading = asyncio.create_task(read())
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while True:
            due, chunk = await held.get()
            if not chunk:
                break
            await asyncio.sleep(due - time.monotonic())
            writer.write(chunk)
            await writer.drain()
    reading.cancel()


async def serve(port: int, target_port: int, delay_s: float) -> None:
    async def connect(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_target, to_target = await asyncio.open_connection(HOST, target_port, limit=CHUNK_BYTES)
        await asyncio.gather(forward(from_client, to_target, 0), forward(from_target, to_client, delay_s))

    server = await asyncio.start_server(connect, HOST, port, limit=CHUNK_BYTES)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]) / 1000))
