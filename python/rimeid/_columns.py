"""The times of one ID or of a column of them. Only a column needs NumPy."""

import numbers
from typing import Any, overload

from . import _core
from ._errors import InputError, check_int
from ._ids import Epoch, from_text, layout_of


@overload
def unix_ms(ids: int | str, layout: str | None = None, epoch: Epoch = None) -> int: ...
@overload
def unix_ms(ids: Any, layout: str | None = None, epoch: Epoch = None) -> Any: ...
def unix_ms(ids: Any, layout: str | None = None, epoch: Epoch = None) -> Any:
    """When IDs were made, in milliseconds since 1970.

    It gives an int for one ID, and a NumPy array for a list, an array, a Series of
    pandas or polars, or an Arrow array.
    """
    parsed = layout_of(layout, epoch)
    if isinstance(ids, str):
        return parsed.decode(from_text(ids))[0]
    if isinstance(ids, numbers.Number) or not hasattr(ids, "__len__"):
        return parsed.decode(check_int("an ID", ids))[0]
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
    for extreme in int(ids.min()), int(ids.max()):
        layout.decode(check_int("an ID", extreme))
    shift, mask, tick_ms, epoch_ms = layout.time_field()
    times = ids.astype("uint64")
    times >>= numpy.uint64(shift)
    times &= numpy.uint64(mask)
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
