"""Most tests run a program of their own, since they concern whole processes."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

# Only the store keeps these processes apart, and not the host's own guard too.
os.environ["RIMEID_ISOLATED"] = "true"


def eventually(what, check):
    """The limit only keeps a test that fails from hanging."""
    deadline = time.monotonic() + 60
    while not (value := check()):
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.01)
    return value


class Place:
    """A folder to run programs in, which is also their home, and has their store."""

    def __init__(self, path):
        self.path = path
        self.env = {**os.environ, "HOME": str(path), "PYTHONPATH": str(path)}
        self.env["RIMEID_STORE"] = f"file:{path}/state"
        self.env.pop("XDG_STATE_HOME", None)

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(textwrap.dedent(text))

    def start(self, *args, **options):
        command = [sys.executable, *args]
        return subprocess.Popen(command, cwd=self.path, env=self.env, **options)

    def python(self, *args):
        pipe = subprocess.PIPE
        with self.start(*args, stdout=pipe, stderr=pipe, text=True) as process:
            try:
                out, errors = process.communicate(timeout=120)
            finally:
                process.kill()
        assert process.returncode == 0, out + errors
        assert "Traceback" not in errors, errors
        return out

    def run(self, program, *args):
        self.write("program.py", program)
        return self.python("program.py", *args)

    def leases(self):
        """Whether each lease in a folder below is released."""
        records = Path(self.path).glob("**/ns-*/key-[0-9]*")
        texts = [record.read_text() for record in records]
        return sorted("released=true" in text for text in texts if "lease/" in text)


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path)
