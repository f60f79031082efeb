"""A spec of many files behind a slow network: a cold load, a warm start and `add`, each in a fresh process.

python benchmarks/remote_spec.py MAIN_FILE    # its folder is served on loopback

The server takes 30 ms over each connection and 30 ms over each request, and sends ETags.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

DELAY_SECONDS = 0.03
counts: Counter[str] = Counter()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self) -> None:
        counts["connections"] += 1
        time.sleep(DELAY_SECONDS)
        super().setup()

    def do_GET(self) -> None:
        counts["requests"] += 1
        time.sleep(DELAY_SECONDS)
        file = Path(sys.argv[1]).parent / unquote(self.path).lstrip("/")
        content = file.read_bytes() if file.is_file() else b""
        tag = f'"{zlib.crc32(content)}"'
        unchanged = self.headers["If-None-Match"] == tag
        self.send_response(404 if not content else 304 if unchanged else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(b"" if unchanged else content)

    def log_message(self, *arguments: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main() -> None:
    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    origin = f"http://127.0.0.1:{server.server_port}"
    spec = [f"api={origin}/{Path(sys.argv[1]).name}", "--base-url", origin]
    search = ["search", "list", "--spec", *spec]
    with tempfile.TemporaryDirectory() as folder:
        for label, cache, command in (
            ("cold", "a", search),
            ("warm", "a", search),
            ("add", "b", ["add", *spec]),
        ):
            counts.clear()
            environment = {**os.environ, "TOOLCRIB_CACHE_DIR": str(Path(folder, cache))}
            wall, cpu = time.perf_counter(), sum(os.times()[2:4])
            toolcrib = [sys.executable, "-m", "toolcrib", *command]
            subprocess.run(toolcrib, env=environment, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            wall, cpu = time.perf_counter() - wall, sum(os.times()[2:4]) - cpu
            print(
                f"{label:5}{wall:7.2f} s wall {cpu:6.2f} s CPU;"
                f" {counts['requests']:,} requests on {counts['connections']:,} connections",
                flush=True,
            )


if __name__ == "__main__":
    main()
