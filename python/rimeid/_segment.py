"""Counting numbers."""

from __future__ import annotations

import os

from . import _core, _settings
from ._errors import ConfigError, check_int
from ._taker import Taker

_STORE_SETTINGS = ("store", "store_timeout", "no_setup", "no_fence", "segment_table")

# The segments of one process and one store share its connections.
_stores: dict[tuple[object, ...], _core.Store] = {}
if hasattr(os, "register_at_fork"):
    # A descendant can get the ID of a process that has ended.
    os.register_at_fork(after_in_child=_stores.clear)


class Segment(Taker):
    """Gives the increasing numbers of one key, from ranges that it takes from a store.

    With `create`, a key that is missing is made, and starts at that value. The other
    keywords are the store's settings. The numbers have gaps.
    """

    __module__ = "rimeid"

    def __init__(
        self,
        key: str,
        *,
        create: int | None = None,
        min_step: int | None = None,
        max_step: int | None = None,
        **settings: _settings.Value,
    ) -> None:
        super().__init__()
        if not isinstance(key, str):
            raise TypeError(f"the key must be a str, not {type(key).__name__}")
        self._key = key
        self._create = _optional("create", create)
        self._steps = _optional("min_step", min_step), _optional("max_step", max_step)
        self._own = _settings.layer(settings)
        for name in self._own.values.keys() - _STORE_SETTINGS:
            raise ConfigError(f"the setting {name} is for generators, not segments")

    def _open(self) -> _core.Task[_core.Source]:
        values = _settings.resolve(self._own)
        name = (os.getpid(), *map(values.get, _STORE_SETTINGS))
        if name not in _stores:
            _stores[name] = _core.Settings(values).open_store()
        return _stores[name].open_segment(self._key, self._create, *self._steps)


def _optional(what: str, value: int | None) -> int | None:
    return None if value is None else check_int(what, value)
