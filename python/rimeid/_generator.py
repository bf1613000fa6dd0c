"""A generator of Snowflake IDs."""

from __future__ import annotations

import os

from . import _core, _exit, _settings
from ._errors import Error, ForkError
from ._taker import Taker
from ._waiting import run, run_async

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._status import Status


class Generator(Taker):
    """Makes IDs, on a node that each process leases at its first call.

    The keywords are rimeid's settings, such as `store`, `layout` and `namespace`. Those
    that are left out come from `configure` and the RIMEID_* variables.
    """

    __module__ = "rimeid"

    def __init__(self, **settings: _settings.Value) -> None:
        super().__init__()
        self._own = _settings.layer(settings)
        self._last_error: str | None = None

    def status(self) -> Status:
        """This leases a node if the process has none yet."""
        _, source = run(self._source())
        return _status(source)

    def _status_now(self) -> Status:
        task, _ = self._task()
        try:
            if task.wait(0):
                self._last_error = None
                return _status(task.result())
        except Error as error:
            self._last_error = str(error)
            self._forget(task)
        return _status(None, self._last_error)

    def close(self) -> None:
        """Releases this process's node now, as its exit would. Later calls fail."""
        self._is_closed = True
        run(self._release())

    async def close_async(self) -> None:
        """`close` for asyncio."""
        self._is_closed = True
        await run_async(self._release())

    def __enter__(self) -> Generator:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> _core.Task[_core.Source]:
        values = _settings.resolve(self._own)
        if "node" in values:
            self._check_owner_of_node()
        task = _core.Settings(values).open_generator()
        _exit.prepare()
        return task

    def _check_owner_of_node(self) -> None:
        configured = _settings.configured
        is_configured = "node" in configured.values and "node" not in self._own.values
        if (configured if is_configured else self._own).pid != os.getpid():
            raise ForkError(
                "this process is a child of the one that was given a fixed node, and "
                "would repeat its IDs; remove `node` and RIMEID_NODE, so that each "
                "process leases one, or give this process a node of its own after the "
                "fork, with rimeid.configure(node=...) or a new Generator"
            )


def _status(source: _core.Source | None, error: str | None = None) -> Status:
    from ._status import Status

    node, ready = source and source.status() or (None, False)
    return Status(node, ready, error)
