"""Work that waits is written once, as steps that yield each task they need done.

`run` does the waiting for a thread, and `run_async` for a coroutine.
"""

from __future__ import annotations

import time

from ._errors import ForkError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterator
    from typing import Any, TypeAlias, TypeVar

    from . import _core

    T = TypeVar("T")
    Steps: TypeAlias = Generator[_core.Task[Any], None, T]


def finish(task: _core.Task[T]) -> Steps[T]:
    yield task
    return task.result()


def _pauses(steps: Steps[T], block_ms: int, outcome: list[T]) -> Iterator[float]:
    """Drives the steps, and yields how many seconds to sleep between looks."""
    try:
        task = next(steps)
        while True:
            pause = 0.001
            try:
                while not task.wait(block_ms):
                    yield pause
                    # It grows slowly, so that the last one adds little to the wait.
                    pause = min(pause * 1.02, 0.02)
            except ForkError as error:
                task = steps.throw(error)
            else:
                task = next(steps)
    except StopIteration as end:
        outcome.append(end.value)
    finally:
        # This drops the task, which tells a large batch to stop.
        steps.close()


def run(steps: Steps[T]) -> T:
    """Ctrl-C interrupts this, and under gevent other greenlets run meanwhile."""
    outcome: list[T] = []
    for pause in _pauses(steps, 2, outcome):
        time.sleep(pause)
    return outcome[0]


async def run_async(steps: Steps[T]) -> T:
    import asyncio

    loop = asyncio.get_running_loop()
    outcome: list[T] = []
    for pause in _pauses(steps, 0, outcome):
        # If a test has frozen the loop's clock, its own sleep would never end.
        is_frozen = loop.time() == loop.time()
        await (
            asyncio.to_thread(time.sleep, pause) if is_frozen else asyncio.sleep(pause)
        )
    return outcome[0]
