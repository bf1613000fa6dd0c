"""What generators and segments share: each process opens a source of its own."""

from __future__ import annotations

import contextlib
import os
import sys

from . import _core
from ._errors import Error, ForkError, InputError, check_int
from ._waiting import finish, run, run_async

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn, TypeVar

    from ._waiting import Steps

    Buffer = TypeVar("Buffer")

MAX_COUNT = 1_000_000
_LARGE = 100_000
# The bytes of one value, as the native module packs them.
_SIZE = 8


class Taker(_core.Fast):
    def __init__(self) -> None:
        # By process ID, so that a child never looks at its parent's. This needs no
        # lock, which a fork could leave held, and no hook, which a fork in C may skip.
        self._opened: dict[int, _core.Task[_core.Source]] = {}
        self._is_closed = False

    def next_ids(self, count: int) -> list[int]:
        """Up to a million, in increasing order. Use them before the process forks."""
        return _core.unpack(self._packed(check_int("count", count, MAX_COUNT)))

    def fill(self, array: Buffer) -> Buffer:
        """Fills a buffer of 64-bit integers, such as NumPy's, and returns it."""
        view = _integers(array)
        for start in range(0, view.nbytes, MAX_COUNT * _SIZE):
            ids = self._packed(min(MAX_COUNT, (view.nbytes - start) // _SIZE))
            if view.format[-1].islower() and _core.unpack(ids[-_SIZE:])[0] >= 2**63:
                raise InputError("this layout's IDs need an array of unsigned integers")
            view.cast("B")[start : start + len(ids)] = ids
        return array

    async def next_id_async(self) -> int:
        """`next_id` for asyncio. It never blocks the loop, and is safe to cancel."""
        return _core.unpack(self._try_take(1) or await run_async(self._take(1)))[0]

    async def next_ids_async(self, count: int) -> list[int]:
        """`next_ids` for asyncio. It never blocks the loop, and is safe to cancel."""
        count = check_int("count", count, MAX_COUNT)
        ids = self._try_take(count)
        if len(ids) < count * _SIZE:
            ids = await run_async(self._take(count, ids))
        return _core.unpack(ids)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} cannot be pickled or copied; "
            "make it at the top of a module that each process imports"
        )

    def _open(self) -> _core.Task[_core.Source]:
        raise NotImplementedError

    def _next_id_slowly(self) -> int:
        return _core.unpack(run(self._take(1)))[0]

    def _packed(self, count: int) -> bytes:
        # A large batch will most likely wait, and joining two parts would copy it.
        ids = self._try_take(count) if count <= _LARGE else b""
        return ids if len(ids) == count * _SIZE else run(self._take(count, ids))

    def _take(self, count: int, ids: bytes = b"") -> Steps[bytes]:
        """Adds to the `ids`, unless the process forks meanwhile and so shares them."""
        pid = os.getpid()
        while True:
            task, source = yield from self._source()
            ids = ids if pid == os.getpid() else b""
            try:
                return ids + (yield from finish(source.take(count - len(ids) // _SIZE)))
            except ForkError:
                # This process may have the ID of an ancestor that has ended.
                self._forget(task)
            except Error:
                if self._is_current(task):
                    raise

    def _source(self) -> Steps[tuple[_core.Task[_core.Source], _core.Source]]:
        while True:
            if self._is_closed:
                raise Error("the generator is closed")
            (task, is_found), is_old = self._task(), False
            try:
                # It may have failed long ago, when its caller had already given up.
                is_old = is_found and task.wait(0)
                source = yield from finish(task)
            except Error as error:
                self._forget(task)
                if is_old or isinstance(error, ForkError):
                    continue
                raise
            self._use(source)
            if self._is_current(task):
                return task, source
            # It was closed, or given other settings, while it was being opened.
            self._use(None)
            with contextlib.suppress(Error):
                yield from finish(source.close())

    def _task(self) -> tuple[_core.Task[_core.Source], bool]:
        """The task that opens this process's source, and whether it is an old one."""
        pid, opened = os.getpid(), self._opened
        found = opened.get(pid)
        # Threads that race here share one task. The others never start.
        return found or opened.setdefault(pid, self._open()), found is not None

    def _is_current(self, task: _core.Task[_core.Source]) -> bool:
        return not self._is_closed and self._opened.get(os.getpid()) is task

    def _forget(self, task: _core.Task[_core.Source]) -> None:
        if self._is_current(task):
            self._opened.pop(os.getpid(), None)

    def _release(self) -> Steps[None]:
        """A source that is still being opened is released when it is dropped."""
        # A thread that has read the old settings puts its task in the old dictionary.
        opened, self._opened = self._opened, {}
        task = opened.pop(os.getpid(), None)
        self._use(None)
        try:
            source = task and task.result()
        except Error:
            return
        if source:
            yield from finish(source.close())


def _integers(array: Any) -> memoryview:
    advice = 'give it an array such as numpy.empty(count, "int64")'
    try:
        view = memoryview(array)
    except (TypeError, ValueError):
        raise TypeError(
            f"a {type(array).__name__} cannot be filled; {advice}"
        ) from None
    kind = view.format.lstrip("@=<" if sys.byteorder == "little" else "@=>")
    if kind in ("e", "f", "d"):
        raise TypeError(f"floats would lose the last digits of IDs; {advice}")
    if kind not in ("l", "L", "q", "Q") or view.itemsize != 8:
        raise TypeError(f"the array is not of 64-bit integers; {advice}")
    if view.readonly or not view.c_contiguous:
        raise TypeError(f"the array is read-only, or has gaps; {advice}")
    return view
