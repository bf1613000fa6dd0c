"""The package's calls, beside other packages'. With RIMEID_TEST_PUBLISH set, this
also rewrites the tables in docs/benchmarks.md."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import timeit
import uuid
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import numpy
from pydantic import TypeAdapter

import rimeid
from rimeid.pydantic import Id

ROUNDS = 21
PAGE = Path(__file__).parents[2] / "docs/benchmarks.md"
CAP = 4_096_000

Timer = Callable[[], float]
"""It gives the seconds that one piece of work takes."""


def timer(statement: str, number: int = 100_000, /, **names: object) -> Timer:
    """The statement runs on local names, with no wrapper round it."""
    setup = "; ".join(f"{name} = given[{name!r}]" for name in names)
    loop = timeit.Timer(statement, setup, globals={"given": names})
    return lambda: loop.timeit(number) / number


def in_turns(timers: list[Timer]) -> list[list[float]]:
    rounds = [[it() for it in timers] for _ in range(ROUNDS)]
    return [list(times) for times in zip(*rounds, strict=True)]


def ratio(ours: list[float], theirs: list[float]) -> str:
    return f"{median(a / b for a, b in zip(ours, theirs, strict=True)):.2f}x"


def publish(name: str, head: list[str], rows: list[list[str]]) -> None:
    lines = [f"| {' | '.join(row)} |\n" for row in [head, *rows]]
    table = "".join([lines[0], "|---" * len(head), "|\n", *lines[1:]])
    print(table)
    if "RIMEID_TEST_PUBLISH" in os.environ:
        between = re.compile(f"(?<=<!-- {name} -->\n).*(?=<!-- /{name} -->)", re.DOTALL)
        PAGE.write_text(between.sub(table, PAGE.read_text()))


def versus(name: str, unit: str, pairs: list[tuple[str, Timer, str, Timer]]) -> None:
    rows = []
    for work, ours, peer, theirs in pairs:
        times = in_turns([ours, theirs])
        cells = [f"{median(it) * {'ns': 1e9, 'ms': 1e3}[unit]:.1f}" for it in times]
        rows.append([work, cells[0], peer, cells[1], ratio(*times)])
    head = ["Work", f"rimeid, {unit}", "Against", f"Theirs, {unit}", "rimeid's time"]
    publish(name, head, rows)


def making() -> None:
    fast, utils = import_module("fastuuidv7"), import_module("uuid_utils")
    snowflakes = import_module("snowflake").SnowflakeGenerator(1)
    calls = {
        "`rimeid.next_id()`": rimeid.next_id,
        "`Generator.next_id()`": rimeid.Generator().next_id,
        f"`fastuuidv7.gen_id()` {version('fastuuidv7')}": fast.gen_id,
        f"`uuid_utils.uuid7()` {version('uuid_utils')}": utils.uuid7,
        "`uuid.uuid4()`": uuid.uuid4,
        "`fastuuidv7.uuid7()`, no `int`": fast.uuid7,
        "`fastuuidv7.gen_id_bytes()`, no `int`": fast.gen_id_bytes,
        "`fastuuidv7.gen_id_str()`, no `int`": fast.gen_id_str,
        "`fastuuidv7.uuid7_hex()`, no `int`": fast.uuid7_hex,
    }
    timers = {name: timer("call()", call=call) for name, call in calls.items()}
    name = f"`snowflake-id` {version('snowflake-id')}"
    timers[name] = timer("call(ids)", call=next, ids=snowflakes)
    times = in_turns(list(timers.values()))
    rows = [
        [name, f"{median(it) * 1e9:.1f}", ratio(it, times[0])]
        for name, it in zip(timers, times, strict=True)
    ]
    publish("python", ["Call", "ns", "Its time against `next_id`'s"], rows)


def other_calls() -> None:
    utils = import_module("uuid_utils")
    id, other = rimeid.next_id(), utils.uuid7()
    large_ints = memoryview(id.to_bytes(8, sys.byteorder) * 1000).cast("Q")
    timestamp = "uuid-utils' `timestamp`", timer("it.timestamp", it=other)
    write = "uuid-utils' `str`", timer("call(it)", call=str, it=other)
    read = "uuid-utils' `UUID(text)`", timer("call(it)", call=utils.UUID, it=str(other))

    def call(function: object, *args: object, then: str = "") -> Timer:
        names = {f"arg{at}": it for at, it in enumerate(args)}
        return timer(f"call({', '.join(names)}){then}", call=function, **names)

    def validate(kind: Any, value: object) -> Timer:
        return call(TypeAdapter(kind).validator.validate_python, str(value))

    base32 = rimeid.to_text(id, "base32")
    pairs = [
        ("`decode(id).unix_ms`", call(rimeid.decode, id, then=".unix_ms"), *timestamp),
        ("`unix_ms(id)`", call(rimeid.unix_ms, id), *timestamp),
        ('`unix_ms(id, "wide")`', call(rimeid.unix_ms, id, "wide"), *timestamp),
        ("`to_text(id)`", call(rimeid.to_text, id), *write),
        ('`to_text(id, "base32")`', call(rimeid.to_text, id, "base32"), *write),
        ("`from_text(text)`", call(rimeid.from_text, str(id)), *read),
        (
            '`from_text(text, "base32")`',
            call(rimeid.from_text, base32, "base32"),
            *read,
        ),
        (
            "`pydantic.Id`, from a string",
            validate(Id, id),
            "Pydantic's `UUID`",
            validate(uuid.UUID, other),
        ),
        (
            "`next_ids(1000)`",
            timer("call(1000)", 100, call=rimeid.next_ids),
            "`memoryview.tolist`",
            timer("call()", 100, call=large_ints.tolist),
        ),
    ]
    versus("python-calls", "ns", pairs)


def in_new_process(statements: str) -> Timer:
    program = f"import time; start = time.perf_counter(); {statements}"
    program += "; print(time.perf_counter() - start)"
    return lambda: float(subprocess.check_output([sys.executable, "-c", program]))


def beside_a_busy_thread(work: Timer) -> Timer:
    def spin(done: threading.Event) -> None:
        while not done.is_set():
            pass

    def measure() -> float:
        done = threading.Event()
        thread = threading.Thread(target=spin, args=[done])
        thread.start()
        seconds = work()
        done.set()
        thread.join()
        return seconds

    return measure


def longer_work(folder: Path) -> None:
    generator = rimeid.Generator(store=folder / "default", layout="default")
    ids = generator.fill(numpy.empty(5_000_000, "int64"))
    epoch_ms = rimeid.unix_ms(int(ids[0]), "default") - (int(ids[0]) >> 22)
    times = timer("call(ids, 'default')", 1, call=rimeid.unix_ms, ids=ids)
    shift = timer("(ids >> 22) + epoch", 1, ids=ids, epoch=epoch_ms)
    fill = timer("call(ids)", 1, call=generator.fill, ids=ids[:1_000_000].copy())
    cap = "The default layout's cap", lambda: 1_000_000 / CAP
    store = f"file:{folder / 'first'}"
    first_id = f"import rimeid; (ids := rimeid.Generator(store={store!r})).next_id()"
    pairs = [
        ("`unix_ms` of 5 million", times, "NumPy's shift and add", shift),
        ("`fill` of a million", fill, *cap),
        ("The same, beside a busy thread", beside_a_busy_thread(fill), *cap),
        (
            "`import rimeid`",
            in_new_process("import rimeid"),
            "`import uuid_utils`",
            in_new_process("import uuid_utils"),
        ),
        (
            "`import rimeid` and an ID, from a lease in a folder",
            in_new_process(first_id),
            "`import uuid_utils` and a `uuid7()`",
            in_new_process("import uuid_utils; uuid_utils.uuid7()"),
        ),
    ]
    versus("python-longer", "ms", pairs)


with tempfile.TemporaryDirectory() as scratch:
    rimeid.configure(store=Path(scratch, "wide"), layout="wide")
    rimeid.next_id()
    # The clock is calibrated meanwhile.
    time.sleep(0.5)
    making()
    other_calls()
    longer_work(Path(scratch))
    rimeid.configure()
