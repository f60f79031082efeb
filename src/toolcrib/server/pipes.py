"""Standard input and output as the streams of an MCP server."""

import asyncio
import logging
import os
import stat
import sys
from collections.abc import AsyncIterator
from typing import Any, Protocol

from mcp.server import InitializationOptions, Server
from mcp.server.stdio import stdio_server

LONGEST_MESSAGE = 64 * 1024 * 1024

log = logging.getLogger("toolcrib")


class Calls(Protocol):
    def take(self, line: bytes, output: "Output") -> bool:
        """Whether this will answer the line in the SDK's place."""

    async def finish(self) -> None:
        """The input has ended, and the SDK stops once this returns."""


async def serve_on_pipes(server: Server[Any], options: InitializationOptions, calls: Calls) -> None:
    """On the event loop's own pipes, where it has them: the SDK's make three thread hops for each call."""
    modes = [os.fstat(descriptor).st_mode for descriptor in (0, 1)]
    if sys.platform == "win32" or not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes):
        async with stdio_server() as (received, sent):
            return await server.run(received, sent, options)
    wire_in, wire_out = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    # From here on, a stray print in a hand-written tool goes to stderr and not to the client.
    with open(os.devnull, "rb") as nothing:  # noqa: ASYNC230, PTH123
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    loop = asyncio.get_running_loop()
    writing, output = await loop.connect_write_pipe(Output, wire_out)
    reading, incoming = await loop.connect_read_pipe(lambda: _Input(calls, output), wire_in)
    files: tuple[Any, Any] = incoming.lines(), output
    try:
        async with stdio_server(*files) as (received, sent):
            await server.run(received, sent, options)
    finally:
        output.write_out()
        writing.close()
        reading.close()
        await output.closed.wait()


class _Input(asyncio.Protocol):
    def __init__(self, calls: Calls, output: "Output") -> None:
        self._calls, self._output = calls, output
        self._begun = bytearray()
        self._for_sdk: asyncio.Queue[bytes | None] = asyncio.Queue()

    def data_received(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        if lines and self._begun:
            lines[0], self._begun = bytes(self._begun) + lines[0], bytearray()
        if len(self._begun) <= LONGEST_MESSAGE:
            self._begun += rest
        for line in lines:
            if len(line) > LONGEST_MESSAGE:
                log.warning("dropped a message over the limit of %d MiB", LONGEST_MESSAGE >> 20)
            elif not self._calls.take(line, self._output):
                self._for_sdk.put_nowait(line)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._begun:
            self.data_received(b"\n")
        self._for_sdk.put_nowait(None)

    async def lines(self) -> AsyncIterator[str]:
        while (line := await self._for_sdk.get()) is not None:
            yield line.decode(errors="replace")
        await self._calls.finish()


class Output(asyncio.Protocol):
    """A file to the SDK. Answers that are ready together go in one write, which wakes the client once."""

    def __init__(self) -> None:
        self.closed = asyncio.Event()
        self._ready: list[bytes] = []

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    def put(self, message: bytes) -> None:
        if not self._ready:
            asyncio.get_running_loop().call_soon(self.write_out)
        self._ready += message, b"\n"

    def write_out(self) -> None:
        if self._ready and not self._transport.is_closing():
            self._transport.write(b"".join(self._ready))
        self._ready.clear()

    async def write(self, line: str) -> None:
        self.put(line.removesuffix("\n").encode())

    async def flush(self) -> None:
        pass  # what is ready leaves in the loop's next turn
