"""A real PostgreSQL server on loopback, which lives as long as a `with` block."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest
from adbc_driver_postgresql import dbapi

PASSWORD = "hunter2@se/cr#et%"


def _programs():
    """Return the folder of the server's programs. Debian keeps them off the PATH."""
    installed = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    for program in filter(None, installed):
        return Path(program).resolve().parent
    return pytest.skip("PostgreSQL's server is not installed: apt-get install postgresql")


@contextmanager
def server():
    """Yield the URI of an empty database, whose sessions are not in UTC."""
    programs = _programs()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # pytest's own temporary folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="scoresweep-postgres-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        access = ["--username=analyst", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *access, "--no-sync", "--no-locale", "--encoding=UTF8")
        settings = f"-h 127.0.0.1 -p {port} -k '' -F -c TimeZone=America/New_York"
        run("pg_ctl", "start", "--wait", "--log=log", "-o", settings)
        try:
            yield f"postgresql://analyst:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def execute(uri, *statements):
    """Run statements, and return the rows of the last."""
    with dbapi.connect(uri, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
        return cursor.fetchall()


def ingest(uri, name, table):
    with dbapi.connect(uri, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest(name, table, mode="replace")
