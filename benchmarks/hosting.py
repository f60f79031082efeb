"""One worker over HTTP: its call rate beside the peers', and a soak. Linux only, and all on loopback.

    python benchmarks/hosting.py rate [--seconds 5] [--rounds 3]     # peers come from $TOOLCRIB_BENCH_CACHE
    python benchmarks/hosting.py soak [--seconds 300] [--callers 200]

Every answer is checked. On a busy machine, compare only CPU time and memory.
"""

import argparse
import asyncio
import contextlib
import hashlib
import itertools
import json
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import aiohttp
import uvloop
from measuring import free_port, listens

IN_FLIGHT = 32
LEGACY, MODERN = "2025-11-25", "2026-07-28"
BOTH = "application/json, text/event-stream"
LONG = 400  # items in an answer that is over the budget
FLAT = 1.05  # the most that memory may grow from the second quarter of a soak to its last

ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
OPERATION = {"parameters": [ID], "responses": {"200": {"description": "ok"}}}
SPEC = {
    "openapi": "3.0.3",
    "info": {"title": "Items", "version": "1"},
    "paths": {
        "/items/{id}": {
            "get": {"operationId": "get_item", **OPERATION},
            "post": {"operationId": "touch_item", **OPERATION},
        }
    },
}
# Its fastest settings: no session, plain JSON, no check of the output and no access log.
FASTMCP = """
import json, sys, httpx2
from fastmcp import FastMCP
client = httpx2.AsyncClient(base_url=sys.argv[2], timeout=30, trust_env=False)
FastMCP.from_openapi(json.load(open(sys.argv[1])), client, validate_output=False).run(
    "http", show_banner=False, log_level="WARNING", host="127.0.0.1", port=int(sys.argv[3]),
    stateless_http=True, json_response=True, uvicorn_config={"access_log": False})
"""


class Echo(asyncio.Protocol):
    """Answers with the item's id and a hash of the credential, and counts requests."""

    def __init__(self, count):
        self.count, self.unread = count, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        *requests, self.unread = (self.unread + data).split(b"\r\n\r\n")
        for request in requests:
            self.count.value += 1
            name = request.split(b" ", 2)[1].rpartition(b"/")[2].decode()
            item = {"id": name, "owner": mark(request.partition(b"Bearer ")[2].partition(b"\r")[0].decode())}
            answer = [{**item, "n": n, "pad": "x" * 40} for n in range(LONG)] if "long" in name else item
            body = json.dumps(answer).encode()
            head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
            self.transport.write(head % len(body) + body)


def mark(secret):
    return hashlib.sha256(secret.encode()).hexdigest()[:12]


def run_api(listener, count):
    async def serve():
        server = await asyncio.get_running_loop().create_server(
            lambda: Echo(count), sock=listener, backlog=1024
        )
        await server.serve_forever()

    uvloop.run(serve())


@contextlib.contextmanager
def server(folder, command):
    """`command` takes a port."""
    port = free_port()
    quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off"}
    own = {"TOOLCRIB_STATE_DIR": str(folder / "state"), "TOOLCRIB_CACHE_DIR": str(folder / "cache")}
    own |= {name: os.environ[name] for name in os.environ.keys() & {"PYTHONPATH"}}
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen([*map(str, command), str(port)], env=quiet | own, stdout=log, stderr=log)
    try:
        for _ in range(1200):
            if process.poll() is not None or listens(port):
                break
            time.sleep(0.1)
        if process.poll() is not None:
            sys.exit((folder / "log").read_text("utf-8"))
        yield f"http://127.0.0.1:{port}/mcp", process.pid
    finally:
        process.kill()
        process.wait()


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text("ascii").rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text("ascii").split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def client():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(60))


async def call(http, url, version, headers, name, arguments):
    """The JSON in the result's text."""
    params, headers = {"name": name, "arguments": arguments}, {"MCP-Protocol-Version": version, **headers}
    if version == MODERN:
        prefix = "io.modelcontextprotocol/"
        params["_meta"] = {f"{prefix}protocolVersion": MODERN, f"{prefix}clientCapabilities": {}}
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": name}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    async with http.post(url, json=message, headers=headers) as reply:
        body = await reply.read()
    return json.loads(json.loads(body[body.index(b"{") :])["result"]["content"][0]["text"])


async def one_round(url, pid, version, accept, seconds):
    names, in_time = map(str, itertools.count()), []

    async def caller(http):
        while time.perf_counter() < began + seconds:
            name = next(names)
            answer = await call(http, url, version, {"Accept": accept}, "get_item", {"id": name})
            assert answer.get("data", answer)["id"] == name, answer
            in_time.append(time.perf_counter() < began + seconds)

    async with client() as http:
        began, cpu = time.perf_counter(), cpu_seconds(pid)
        await asyncio.gather(*(caller(http) for _ in range(IN_FLIGHT)))
    return sum(in_time) / seconds, (cpu_seconds(pid) - cpu) / len(in_time) * 1e6


def rate(folder, api, options):
    cache, spec = Path(os.environ["TOOLCRIB_BENCH_CACHE"]), folder / "items.json"
    generations = [(LEGACY, BOTH), (MODERN, BOTH)]
    servers = {
        "toolcrib": (
            [sys.executable, "-m", "toolcrib", "serve", spec, "--base-url", api, "--http"],
            generations,
        ),
        "FastMCP": ([cache / "fastmcp/bin/python", "-c", FASTMCP, spec, api], generations),
        # It closes the connection after each answer, unless the client refuses streams, which the
        # protocol does not allow. It is measured both ways.
        "mcpify": (
            [cache / "mcpify/bin/mcpify", "serve", spec, "--base-url", api, "--http"],
            [(LEGACY, BOTH), (LEGACY, "application/json")],
        ),
    }
    rates, costs = {}, {}
    print("| Server | Protocol | Accept | Calls/s | CPU µs a call |\n|---|---|---|---|---|")
    for name, (command, ways) in servers.items():
        with server(folder, command) as (url, pid):
            if name == "mcpify":
                uvloop.run(shake_hands(url))
            for way in ways:
                uvloop.run(one_round(url, pid, *way, 1))
                rounds = [
                    uvloop.run(one_round(url, pid, *way, options.seconds)) for _ in range(options.rounds)
                ]
                rates[name, way], costs[name, way] = map(statistics.median, zip(*rounds, strict=True))
                print(f"| {name} | {way[0]} | {way[1]} | {rates[name, way]:,.0f} | {costs[name, way]:,.0f} |")
    ours, theirs = ([key for key in rates if (key[0] == "toolcrib") is own] for own in (True, False))
    speed = min(map(rates.get, ours)) / max(map(rates.get, theirs))
    thrift = min(map(costs.get, theirs)) / max(map(costs.get, ours))
    print(f"\nOur slower row against the peers' best: {speed:.1f}x the calls, on 1/{thrift:.1f} of the CPU.")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    return speed >= 2


async def shake_hands(url):
    hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    async with client() as http:
        for message in [
            {"id": 0, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
        ]:
            async with http.post(url, json={"jsonrpc": "2.0", **message}, headers={"Accept": BOTH}) as reply:
                reply.raise_for_status()


async def endure(url, pid, keys, seconds):
    """Each caller reads, writes and follows long results, with a key and an upstream secret of their own."""
    tally, memory, end = Counter(), [], time.monotonic() + seconds

    async def caller(http, number, key):
        secret, version = f"upstream-secret-{number}", (LEGACY, MODERN)[number % 2]
        headers = {"Accept": BOTH, "Authorization": f"Bearer {key}", "Toolcrib-Credential-items": secret}
        for turn in itertools.count(number):
            if time.monotonic() > end:
                return
            name = f"{number}-{turn}" + "-long" * (turn % 50 == 0)
            step, items = (
                {"tool": "touch_item" if turn % 10 == 1 else "get_item", "arguments": {"id": name}},
                [],
            )
            tally["sent"] += 1
            try:
                while step:
                    page = await call(http, url, version, headers, step["tool"], step["arguments"])
                    items += page["data"] if "long" in name else [page["data"]]
                    step = page["meta"].get("next")
                    tally["tool calls"] += 1
            except (KeyError, ValueError, aiohttp.ClientError, TimeoutError):
                tally["lost"] += 1
                continue
            tally["lost"] += [item.get("n", 0) for item in items] != [*range(LONG if "long" in name else 1)]
            tally["crossed"] += any((item["id"], item["owner"]) != (name, mark(secret)) for item in items)

    async def watch():
        for _ in range(60):
            await asyncio.sleep(seconds / 60)
            memory.append(megabytes(pid))

    async with client() as http:
        await asyncio.gather(watch(), *(caller(http, number, key) for number, key in enumerate(keys)))
    return tally, memory


def soak(folder, api, options, count):
    keys = [os.urandom(16).hex() for _ in range(options.callers)]
    lines = [
        'writes = "allow"',
        f'apis.items = {{ spec = "items.json", base_url = "{api}" }}',
        'hosting.own_credentials = ["items"]',
        *(
            f'hosting.keys.c{n} = {{ sha256 = "{digest}", access = "write" }}'
            for n, digest in enumerate(hashlib.sha256(key.encode()).hexdigest() for key in keys)
        ),
    ]
    (folder / "toolcrib.toml").write_text("\n".join(lines), "utf-8")
    command = [sys.executable, "-m", "toolcrib", "serve", "--config", folder / "toolcrib.toml", "--http"]
    with server(folder, command) as (url, pid):
        tally, memory = uvloop.run(endure(url, pid, keys, options.seconds))
    quarters = [statistics.mean(memory[start : start + 15]) for start in range(0, 60, 15)]
    print(f"{options.callers} callers for {options.seconds:g} s: {dict(tally)}; the API saw {count.value}")
    print("Resident MB by quarter:", ", ".join(f"{quarter:.1f}" for quarter in quarters))
    whole = tally["sent"] == count.value and not tally["lost"] and not tally["crossed"]
    return whole and quarters[3] <= quarters[1] * FLAT


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["rate", "soak"])
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--callers", type=int, default=200)
    options = parser.parse_args()
    options.seconds = options.seconds or {"rate": 5, "soak": 300}[options.what]
    count = multiprocessing.RawValue("q")
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as name:
        folder, api = Path(name), f"http://127.0.0.1:{listener.getsockname()[1]}"
        (folder / "items.json").write_text(json.dumps(SPEC), "utf-8")
        multiprocessing.Process(target=run_api, args=(listener, count), daemon=True).start()
        met = rate(folder, api, options) if options.what == "rate" else soak(folder, api, options, count)
    sys.exit(0 if met else "The target was missed.")


if __name__ == "__main__":
    main()
