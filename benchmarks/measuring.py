"""What several benchmarks need."""

import os
import socket
import subprocess
import sys

# With the search index, which is built at the first search.
COMPILE = "import sys; from toolcrib import Toolset; Toolset.load(sys.argv[1]).search('list')"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def run_python(arguments, cache):
    """A whole process that has this cache folder, and the CPU seconds of it and its children."""
    before = os.times()
    environment = {**os.environ, "TOOLCRIB_CACHE_DIR": cache}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
    after = os.times()
    return done, after.children_user + after.children_system - before.children_user - before.children_system
