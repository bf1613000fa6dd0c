"""The layouts and the times that reading IDs needs. Nothing here uses a store."""

from __future__ import annotations

import functools
import os

from . import _core, _settings
from ._errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import datetime, timedelta, timezone

    Epoch = str | int | datetime | None

_NAMES = ("layout", "epoch")
_held: dict[str, str | None] | None = None


def bounds(
    start: datetime, end: datetime, layout: str | None = None, epoch: Epoch = None
) -> tuple[int, int]:
    """The least and the greatest ID from `start` until just before `end`."""
    since_start, since_end = _since_1970("start", start), _since_1970("end", end)
    if since_end <= since_start:
        raise InputError("the span must end after it starts")
    microsecond = since_end.resolution
    first_us, last_us = since_start // microsecond, since_end // microsecond - 1
    return _core.layout_of(layout, epoch).bounds(first_us // 1000, last_us // 1000)


def datetime_of(unix_ms: int) -> datetime:
    import datetime

    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
    try:
        return epoch + datetime.timedelta(milliseconds=unix_ms)
    except OverflowError:
        raise InputError("the ID's time is after the year 9999") from None


def _since_1970(what: str, time: datetime) -> timedelta:
    from datetime import datetime

    if not isinstance(time, datetime):
        raise TypeError(f"{what} must be a datetime, not {type(time).__name__}")
    if time.utcoffset() is None:
        raise InputError(f"{what} has no time zone; give it one, such as timezone.utc")
    if time < datetime_of(0):
        raise InputError(f"{what} is before 1970")
    return time - datetime_of(0)


def offset_s(tz: timezone) -> int:
    from datetime import timedelta, timezone

    if not isinstance(tz, timezone):
        raise TypeError("tz must be a datetime.timezone, whose clocks never go back")
    return tz.utcoffset(None) // timedelta(seconds=1)


@functools.lru_cache(typed=True)
def find_layout(layout: str | None, epoch: Epoch, _changes: int) -> _core.Layout:
    """`_changes` counts the changes of the settings, so each one ends the cache."""
    _watch_variables()
    own = _settings.texts({"layout": layout, "epoch": epoch})
    layers = (_held or _variables(), _settings.configured.values, own)
    return _parse(tuple(tuple(map(layer.get, _NAMES)) for layer in layers))


def hold_variables(is_held: bool) -> None:
    """`next_id` keeps the variables that it has started with, so reading IDs must."""
    global _held
    _held = _variables() if is_held else None
    _core.forget_layouts()


def _variables() -> dict[str, str | None]:
    return {it: _core.variable(f"RIMEID_{it.upper()}") for it in _NAMES}


@functools.lru_cache
def _parse(layers: tuple[tuple[str | None, ...], ...]) -> _core.Layout:
    """Each layer has its layout and its epoch, or None for one that it lacks."""
    pairs = (zip(_NAMES, layer, strict=True) for layer in layers)
    given = ({name: it for name, it in pair if it is not None} for pair in pairs)
    return _core.Layout(_core.Settings(_core.merge(*given)).layout())


@functools.cache
def _watch_variables() -> None:
    """To look the variables up in each call would take as long as the rest of it.

    `os.environ` makes its changes through these two functions.
    """

    def watched(original: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(original)
        def change(*args: object) -> None:
            try:
                original(*args)
            finally:
                _core.forget_layouts()

        return change

    os.putenv, os.unsetenv = watched(os.putenv), watched(os.unsetenv)
