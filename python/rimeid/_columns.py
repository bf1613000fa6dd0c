"""The times of a column of IDs. Nothing else needs NumPy."""

from __future__ import annotations

from . import _core
from ._errors import InputError, check_int

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._ids import Epoch


def times_of(ids: Any, layout: str | None, epoch: Epoch) -> Any:
    """`unix_ms` of anything but a plain int or str."""
    parsed = _core.layout_of(layout, epoch)
    if not hasattr(ids, "__len__"):
        return parsed.unix_ms(check_int("an ID", ids))
    return _of_column(ids, parsed)


def _of_column(column: Any, layout: _core.Layout) -> Any:
    import numpy

    # NumPy would get a null as a NaN, and so every ID as a float.
    nulls = getattr(column, "null_count", 0)
    if (nulls() if callable(nulls) else nulls) or numpy.ma.is_masked(column):
        raise InputError("the IDs have nulls among them; drop those first")
    ids = numpy.asarray(column)
    if ids.size == 0:
        return numpy.empty(ids.shape, "int64")
    if ids.dtype.kind not in "iu":
        raise _why_not_integers(column, ids)

    # Any ID that has no time is below or above all that have one.
    least, greatest = int(ids.min()), int(ids.max())
    for extreme in least, greatest:
        layout.unix_ms(check_int("an ID", extreme))
    shift, mask, tick_ms, epoch_ms = layout.time_field()
    # Each pass over a large column counts, so those that change nothing are left out.
    same = (
        ids.view("uint64") if ids.dtype == "int64" else ids.astype("uint64", copy=False)
    )
    times = same >> numpy.uint64(shift)
    if greatest >> shift > mask:
        times &= numpy.uint64(mask)
    if tick_ms > 1:
        times *= numpy.uint64(tick_ms)
    times += numpy.uint64(epoch_ms)
    return times.view("int64")


def _why_not_integers(column: Any, ids: Any) -> Exception:
    has_nulls = getattr(column, "hasnans", False)
    if ids.dtype.kind == "f" and not (has_nulls and column.dtype.kind in "iu"):
        return TypeError(
            "the IDs are floats, which have lost their last digits; a null makes "
            'pandas do that, so read them again with dtype="Int64"'
        )
    if has_nulls or any(it is None for it in ids.flat):
        return InputError("the IDs have nulls among them; drop those first")
    return TypeError(f"the IDs must be in a column of integers, not of {ids.dtype}")
