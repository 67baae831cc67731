"""A throwaway PostgreSQL server."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from tests.shared_data import unavailable


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def postgres_server():
    debian = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    pg_ctl = shutil.which("pg_ctl", path=debian) or shutil.which("pg_ctl")
    if not pg_ctl or not find_spec("psycopg"):
        unavailable("PostgreSQL is not installed: pg_ctl is not on PATH, or psycopg is missing")
    # PostgreSQL refuses to run as root.
    user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*arguments):
            command = [pg_ctl, "--silent", "-D", str(Path(folder, "data")), *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder)

        run("init", "-o", "-U greenroom -A trust -E UTF8 --no-sync --no-locale")
        options = f"-F -p {port} -h 127.0.0.1 -c unix_socket_directories="
        run("start", "-o", options, "-l", str(Path(folder, "log")))
        try:
            yield f"postgresql://greenroom@127.0.0.1:{port}/postgres"
        finally:
            run("stop", "-m", "immediate")
