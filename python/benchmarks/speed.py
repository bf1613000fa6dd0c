"""The time for one ID, beside other packages. With RIMEID_TEST_PUBLISH set, this
also rewrites the table in docs/benchmarks.md."""

import os
import re
import tempfile
import timeit
import uuid
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from statistics import median

import rimeid

ROUNDS = 21
PAGE = Path(__file__).parents[2] / "docs/benchmarks.md"
OURS, BATCH = "`rimeid.next_id()`", "`rimeid.next_ids(1000)`"


def timer(call: Callable[..., object], *args: object) -> timeit.Timer:
    """The call is made on local names, with no wrapper round it."""
    statement = "call(arg)" if args else "call()"
    names = {"given": (call, *(args or [None]))}
    return timeit.Timer(statement, "call, arg = given", globals=names)


def contenders() -> dict[str, timeit.Timer]:
    fast, utils = import_module("fastuuidv7"), import_module("uuid_utils")
    snowflakes = import_module("snowflake").SnowflakeGenerator(1)
    first = rimeid.next_id()
    return {
        OURS: timer(rimeid.next_id),
        "`Generator.next_id()`": timer(rimeid.Generator().next_id),
        f"`fastuuidv7.gen_id()` {version('fastuuidv7')}": timer(fast.gen_id),
        f"`uuid_utils.uuid7()` {version('uuid_utils')}": timer(utils.uuid7),
        f"`snowflake-id` {version('snowflake-id')}": timer(next, snowflakes),
        "`uuid.uuid4()`": timer(uuid.uuid4),
        "`fastuuidv7.uuid7()`, no `int`": timer(fast.uuid7),
        "`fastuuidv7.gen_id_bytes()`, no `int`": timer(fast.gen_id_bytes),
        "`fastuuidv7.gen_id_str()`, no `int`": timer(fast.gen_id_str),
        "`fastuuidv7.uuid7_hex()`, no `int`": timer(fast.uuid7_hex),
        BATCH: timer(rimeid.next_ids, 1000),
        "list": timer(
            memoryview(b"".join([first.to_bytes(8, "little")] * 1000)).cast("Q").tolist
        ),
    }


def measure() -> str:
    timers = contenders()
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(ROUNDS):
        for name, calls in timers.items():
            each = 1000 if name in (BATCH, "list") else 1
            times[name].append(calls.timeit(100_000 // each) * 1e9 / 100_000)

    def ratio(name: str, to: str) -> float:
        return median(a / b for a, b in zip(times[name], times[to], strict=True))

    rows = ["| Call | ns | Against |", "|---|---|---|"]
    for name in list(timers)[:-1]:
        against = f"{ratio(name, OURS):.2f}x the time of `next_id`"
        if name == BATCH:
            against = f"{ratio(name, 'list'):.2f}x the time of `memoryview.tolist`"
        rows.append(f"| {name} | {median(times[name]):.1f} | {against} |")
    return "\n".join(rows)


with tempfile.TemporaryDirectory() as folder:
    rimeid.configure(store=Path(folder), layout="wide")
    table = measure()
    rimeid.configure()
print(table)
if "RIMEID_TEST_PUBLISH" in os.environ:
    between = re.compile("(?<=<!-- python -->\n).*(?=<!-- /python -->)", re.DOTALL)
    PAGE.write_text(between.sub(table + "\n", PAGE.read_text()))
