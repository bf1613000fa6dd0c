"""Gives the native module the functions that it calls."""

from . import _columns, _core, _errors, _ids

_core.set_hooks(
    make_error=_errors.from_kind,
    log=_errors.log,
    check_int=_errors.check_int,
    find_layout=_ids.find_layout,
    offset_s=_ids.offset_s,
    datetime_of=_ids.datetime_of,
    times_of=_columns.times_of,
)
