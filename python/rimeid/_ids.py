"""Reading IDs, and writing them as text. Nothing here uses a store."""

import functools
import os
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Literal

from . import _core, _settings
from ._errors import InputError, check_int

Form = Literal["decimal", "base32", "base62", "hex", "dated"]
Epoch = str | int | datetime | None

_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MILLISECOND = timedelta(milliseconds=1)


@dataclass(frozen=True)
class Parts:
    unix_ms: int
    node: int
    seq: int
    fields: dict[str, int]
    """The node's fields and the tags, by name."""

    @property
    def time(self) -> datetime:
        """When the ID was made, in UTC."""
        try:
            return _UNIX_EPOCH + self.unix_ms * _MILLISECOND
        except OverflowError:
            raise InputError("the ID's time is after the year 9999") from None


def decode(id: int | str, layout: str | None = None, epoch: Epoch = None) -> Parts:
    """Takes apart an ID or its digits. The default layout is that of `next_id`."""
    number = from_text(id) if isinstance(id, str) else check_int("an ID", id)
    unix_ms, node, seq, fields = layout_of(layout, epoch).decode(number)
    return Parts(unix_ms, node, seq, dict(fields))


def bounds(
    start: datetime, end: datetime, layout: str | None = None, epoch: Epoch = None
) -> tuple[int, int]:
    """The least and the greatest ID from `start` until just before `end`."""
    since_start, since_end = _since_1970("start", start), _since_1970("end", end)
    if since_end <= since_start:
        raise InputError("the span must end after it starts")
    last = since_end - timedelta.resolution
    times = since_start // _MILLISECOND, last // _MILLISECOND
    return layout_of(layout, epoch).bounds(*times)


def to_text(
    id: int,
    form: Form = "decimal",
    *,
    layout: str | None = None,
    epoch: Epoch = None,
    tz: timezone = timezone.utc,
) -> str:
    """Writes an ID. Only the form `dated` uses the layout and the zone."""
    return layout_of(layout, epoch).write(check_int("an ID", id), form, _offset_s(tz))


def from_text(
    text: str,
    form: Form = "decimal",
    *,
    layout: str | None = None,
    epoch: Epoch = None,
    tz: timezone = timezone.utc,
) -> int:
    """Reads what `to_text` has written."""
    return layout_of(layout, epoch).read(text, form, _offset_s(tz))


def _since_1970(what: str, time: datetime) -> timedelta:
    if not isinstance(time, datetime):
        raise TypeError(f"{what} must be a datetime, not {type(time).__name__}")
    if time.utcoffset() is None:
        raise InputError(f"{what} has no time zone; give it one, such as timezone.utc")
    if time < _UNIX_EPOCH:
        raise InputError(f"{what} is before 1970")
    return time - _UNIX_EPOCH


def _offset_s(tz: timezone) -> int:
    if not isinstance(tz, timezone):
        raise TypeError("tz must be a datetime.timezone, whose clocks never go back")
    return tz.utcoffset(None) // timedelta(seconds=1)


def layout_of(layout: str | None, epoch: Epoch) -> _core.Layout:
    names = ("layout", "epoch")
    variables = {it: os.environ.get(f"RIMEID_{it.upper()}") or None for it in names}
    own = _settings.texts({"layout": layout, "epoch": epoch})
    layers = (variables, _settings.configured.values, own)
    return _parse(tuple(tuple(map(layer.get, names)) for layer in layers))


@functools.lru_cache
def _parse(layers: tuple[tuple[str | None, ...], ...]) -> _core.Layout:
    """Each layer has its layout and its epoch, or None for one that it lacks."""
    pairs = (zip(("layout", "epoch"), layer, strict=True) for layer in layers)
    given = ({name: it for name, it in pair if it is not None} for pair in pairs)
    return _core.Layout(_core.Settings(_core.merge(*given)))
