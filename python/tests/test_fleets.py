"""Real servers' workers on 16 nodes, some of them killed. Every ID is collected."""

import http.client
import os
import socket
import subprocess
import uuid
from contextlib import contextmanager

import pytest
from conftest import eventually

# Each ID is written down before it is used, so that a kill loses none.
WORK = """
    import os, signal, rimeid

    def work(is_last=False):
        ids = [rimeid.next_id() for _ in range(100)] + rimeid.next_ids(400)
        with open("ids", "ab", buffering=0) as file:
            file.write(b"".join(id.to_bytes(8, "big") for id in ids))
        with open("pids", "a") as file:
            print(os.getpid(), file=file)
        if is_last:
            os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(params=["file", "postgres"])
def fleet(place, request):
    """With `js`, the workers fill their ticks, so two on one node would collide."""
    is_file = request.param == "file"
    url = f"file:{place.path}/store" if is_file else os.environ["RIMEID_TEST_POSTGRES"]
    settings = {"STORE": url, "NAMESPACE": uuid.uuid4().hex, "LAYOUT": "js"}
    settings |= {"NODES": "0-15", "HORIZON": "10m", "CLAIM_TIMEOUT": "20s"}
    place.env |= {f"RIMEID_{name}": value for name, value in settings.items()}
    place.write("work.py", WORK)
    return place


def pids(place):
    return (place.path / "pids").read_text().split()


def check(place, calls, least_processes):
    data = (place.path / "ids").read_bytes()
    ids = [data[at : at + 8] for at in range(0, len(data), 8)]
    assert len(ids) == len(set(ids)) == calls * 500
    assert len(set(pids(place))) >= least_processes


@contextmanager
def running(process):
    with process:
        try:
            yield process
        finally:
            process.terminate()


def test_gunicorn_with_preload_and_max_requests(fleet):
    fleet.write(
        "app.py",
        """
        from work import work
        work()

        def app(request, start):
            work(request["PATH_INFO"] == "/kill")
            start("200 OK", [])
            return []
        """,
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, address = listener.fileno(), listener.getsockname()
        args = f"-m gunicorn --preload -w 4 --max-requests 5 -b fd://{fd} app:app"
        with running(fleet.start(*args.split(), pass_fds=[fd])):
            for number in range(50):
                paths = ["/kill" if number % 10 == 0 else "/", "/", "/", "/"]
                calls = [
                    http.client.HTTPConnection(*address, timeout=60) for _ in paths
                ]
                for call, path in zip(calls, paths, strict=True):
                    call.request("GET", path)
                for call, path in zip(calls, paths, strict=True):
                    assert path == "/kill" or call.getresponse().status == 200
                    call.close()
    check(fleet, 201, 40)


def test_celery_s_prefork_pool(fleet):
    fleet.write(
        "tasks.py",
        """
        import os, celery, work
        app = celery.Celery(broker=f"redis+socket://{os.getcwd()}/redis")
        task = app.task(work.work)

        if __name__ == "__main__":
            for number in range(200):
                task.delay(number % 40 == 0)
        else:
            work.work()
        """,
    )
    redis = ["redis-server", "--port", "0", "--unixsocket", "redis", "--save", ""]
    args = "-m celery -A tasks worker -P prefork -c 4 --max-tasks-per-child 5"
    args += " --without-mingle --without-gossip --without-heartbeat"
    with running(subprocess.Popen(redis, cwd=fleet.path)):
        eventually("Redis", (fleet.path / "redis").exists)
        fleet.python("tasks.py")
        (fleet.path / "pids").touch()
        with running(fleet.start(*args.split())):
            eventually("the tasks", lambda: len(pids(fleet)) == 201)
    check(fleet, 201, 40)


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_multiprocessing_with_nodes_that_are_taken_over_from_the_killed(fleet, method):
    fleet.env["RIMEID_HORIZON"] = "2s"
    fleet.run(f"""
        import multiprocessing, signal
        from work import work
        def worker():
            for number in range(5):
                work(number == 4)
        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            for _ in range(6):
                workers = [context.Process(target=worker) for _ in range(4)]
                for process in workers:
                    process.start()
                work()
                for process in workers:
                    process.join()
                    assert process.exitcode == -signal.SIGKILL
    """)
    check(fleet, 126, 25)


@pytest.mark.parametrize("store", ["", "POSTGRES", "MYSQL", "REDIS"])
def test_python_and_the_command_take_turns_on_one_node(place, store):
    """With no store given, both must find the same folder and the same namespace."""
    place.env["RIMEID_LAYOUT"] = "time:41,seq:7,epoch=1577836800000"
    if store:
        place.env["RIMEID_STORE"] = os.environ[f"RIMEID_TEST_{store}"]
        place.env["RIMEID_NAMESPACE"] = uuid.uuid4().hex
        place.env["RIMEID_NO_FENCE"] = str(store == "REDIS")
    command = [os.environ["RIMEID_TEST_COMMAND"], "new", "-n", "50000"]
    pipe = subprocess.PIPE
    program = "import rimeid; print(*rimeid.next_ids(50000))"
    with open(place.path / "rust", "w") as file:
        rust = subprocess.Popen(command, env=place.env, stdout=file)
        ids = (
            place.start("-c", program, stdout=pipe, text=True).communicate()[0].split()
        )
        assert rust.wait() == 0
    assert len({*ids, *(place.path / "rust").read_text().split()}) == 100_000
