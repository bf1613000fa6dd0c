"""The SQL function, the Rust command and Python workers fill one table on four nodes.

Meanwhile the clock steps, and PostgreSQL, which is the store too, crashes.
"""

import os
import platform
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from conftest import eventually

BATCH, ROUNDS = 250_000, 7
FAKETIME = f"/usr/lib/{platform.machine()}-linux-gnu/faketime/libfaketimeMT.so.1"
# libfaketime breaks the system call behind `time.sleep`.
WORKER = f"""
import rimeid, select, time
time.sleep = lambda seconds: select.select([], [], [], seconds)
print("\\n".join(map(str, rimeid.next_ids({BATCH}))))
"""


class Server:
    """A PostgreSQL of the test's own. All that runs with `env` shares its clock."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.chmod(0o777)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = str(free.getsockname()[1])
        self.url = f"postgres://rimeid@127.0.0.1:{self.port}/postgres"
        assert Path(FAKETIME).exists(), "install libfaketime"
        self.step_clock(0)
        self.env = {
            "LD_PRELOAD": FAKETIME,
            "FAKETIME_TIMESTAMP_FILE": str(self.folder / "offset"),
            # Each process sees a step up to a second late, so they disagree too.
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        assert self.spawn("initdb", "-N", "-Urimeid", "-Atrust").wait() == 0
        self.start()

    def spawn(self, program, *args):
        command = [shutil.which(program), "-D", "data", *args]
        user = "postgres" if os.getuid() == 0 else None
        return subprocess.Popen(command, cwd=self.folder, env=self.env, user=user)

    def start(self):
        self.process = self.spawn("postgres", "-p", self.port, "-h127.0.0.1", "-k", "")
        ready = ["pg_isready", "-q", "-d", self.url]
        eventually("PostgreSQL", lambda: subprocess.call(ready) == 0)

    def crash(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def step_clock(self, seconds):
        (self.folder / "next").write_text(f"{seconds:+}")
        (self.folder / "next").replace(self.folder / "offset")


@pytest.fixture
def server():
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder)
        yield server
        server.crash()


def test_ten_million_ids_from_all_three_have_no_repeat(server):
    settings = {"STORE": server.url, "LAYOUT": "time:41,node:2,seq:9,epoch=2020-01-01"}
    settings |= {"HORIZON": "2s", "MAX_SKEW": "3s", "ROLLBACK": "extend:3s"}
    env = os.environ | server.env | {f"RIMEID_{k}": v for k, v in settings.items()}
    rimeid = os.environ["RIMEID_TEST_COMMAND"]
    with psycopg.connect(server.url) as database:
        database.execute(subprocess.check_output([rimeid, "sql"], env=env))
        database.execute("CREATE TABLE ids (id bigint DEFAULT rimeid.next_id(), n int)")

    def by_default(database):
        database.execute(f"INSERT INTO ids (n) SELECT generate_series(1, {BATCH})")

    def by_program(*command):
        def insert(database):
            ids = subprocess.check_output(command, env=env)
            with database.cursor().copy("COPY ids (id) FROM STDIN") as copy:
                copy.write(ids)

        return insert

    done = []

    def work(insert):
        deadline = time.monotonic() + 180
        for _ in range(ROUNDS):
            while time.monotonic() < deadline:
                try:
                    with psycopg.connect(server.url) as database:
                        insert(database)
                    done.append(insert)
                    break
                except (psycopg.OperationalError, subprocess.CalledProcessError):
                    time.sleep(0.2)

    rust = by_program(rimeid, "new", "-n", str(BATCH))
    python = by_program(sys.executable, "-c", WORKER)
    with ThreadPoolExecutor(6) as pool:
        workers = [pool.submit(work, it) for it in [by_default, rust, python] * 2]
        for number, offset in enumerate([-1.5, 0.5, -1, -2.5, 0], start=1):
            eventually("some batches", lambda at=number: len(done) >= 5 * at)
            server.step_clock(offset)
            if number == 3:
                server.crash()
                server.start()
        for worker in workers:
            worker.result()

    with psycopg.connect(server.url) as database:
        count = "count(*), count(DISTINCT id), count(n), count(DISTINCT id >> 9 & 3)"
        row = database.execute(f"SELECT {count} FROM ids").fetchone()
    rows, distinct, by_function, nodes = row
    assert len(done) == 6 * ROUNDS and by_function >= 2 * ROUNDS * BATCH and nodes == 4
    assert distinct == rows >= 10_000_000
