"""The process's own generator."""

from __future__ import annotations

from . import _core, _ids, _settings
from ._generator import Generator
from ._waiting import run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._status import Status
    from ._taker import Buffer


class _OwnGenerator(Generator):
    def _open(self) -> _core.Task[_core.Source]:
        task = super()._open()
        _ids.hold_variables(True)
        return task


_generator = _OwnGenerator()
_core.set_default(_generator)
_core.release_at_exit()

next_id = _core.next_id
# A Django migration names a default by this.
next_id.__module__ = "rimeid"


def configure(**settings: _settings.Value) -> None:
    """Sets the defaults for this process and its children, over the RIMEID_* variables.

    Call it before the first ID. A later call changes the settings that it names, and
    releases the node that `next_id` has been using. None takes a setting away.
    """
    import multiprocessing

    heir = _adopt(_settings.changed(_settings.configured, settings))
    vars(multiprocessing.current_process())["_config"]["rimeid"] = heir


class _Heir:
    """A child that is spawned unpickles this, after it has imported the main module.

    Without the parent's settings it would have no store, or only the variables' one.
    """

    def __reduce__(self) -> tuple[object, ...]:
        return _adopt, (_settings.configured,)


def _adopt(settings: _settings.Layer) -> _Heir:
    _settings.configured = settings
    _ids.hold_variables(False)
    run(_generator._release())
    return _Heir()


def try_next_id() -> int | None:
    """An ID, if the process has a node and need not wait."""
    return next(iter(_core.unpack(_generator._try_take(1))), None)


def status() -> Status:
    """The state of `next_id`'s generator, for a readiness probe. It never waits.

    If the process has no node, this starts to lease one in the background.
    """
    return _generator._status_now()


def fill(array: Buffer) -> Buffer:
    """Writes IDs into a buffer of 64-bit integers, such as NumPy's, and returns it."""
    return _generator.fill(array)


def next_ids(count: int) -> list[int]:
    """Up to a million IDs, in increasing order. Use them before the process forks."""
    return _generator.next_ids(count)


async def next_id_async() -> int:
    """`next_id` for asyncio. It never blocks the loop, and is safe to cancel."""
    return await _generator.next_id_async()


async def next_ids_async(count: int) -> list[int]:
    """`next_ids` for asyncio. It never blocks the loop, and is safe to cancel."""
    return await _generator.next_ids_async(count)
