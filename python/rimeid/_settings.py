"""Settings, from three layers: the variables, then `configure`, then keywords."""

from __future__ import annotations

import os

from . import _core
from ._errors import ConfigError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from datetime import datetime, timedelta

    Value = str | int | bool | range | timedelta | datetime | os.PathLike[str] | None


class Layer:
    def __init__(self, values: dict[str, str], pid: int) -> None:
        self.values = values
        self.pid = pid
        """The process that gave these values, and so owns a node that they name."""


configured = Layer({}, 0)
"""What `configure` was given, in this process or in an ancestor."""

store_finders: list[Callable[[Mapping[str, str]], str | None]] = []
"""A framework's module adds one. It sees the settings, and may give a store."""


def layer(keywords: Mapping[str, Value]) -> Layer:
    """Checks the keywords. One that is None counts as not given, except for `store`."""
    if "store" in keywords and keywords["store"] is None:
        raise ConfigError("store is None, as when a variable is missing; leave it out")
    # The library takes other spellings too, which would not override each other here.
    if not all(map(_is_usual_spelling, keywords)):
        raise ConfigError("write a setting's name in lower case, as in claim_timeout")
    values = texts(keywords)
    _core.Settings(values)
    return Layer(values, os.getpid())


def _is_usual_spelling(name: str) -> bool:
    is_lower = name.isascii() and name.replace("_", "").isalpha() and name.islower()
    return is_lower and not name.startswith(("_", "rimeid_"))


def texts(keywords: Mapping[str, Value]) -> dict[str, str]:
    return {name: _text(name, it) for name, it in keywords.items() if it is not None}


def _text(name: str, value: Value) -> str:
    if isinstance(value, str | int):
        return str(value).lower() if isinstance(value, bool) else str(value)
    if isinstance(value, range) and value.step == 1 and value.stop > value.start:
        return f"{value.start}-{value.stop - 1}"
    if isinstance(value, os.PathLike):
        return f"file:{os.fspath(value)}"
    from datetime import datetime, timedelta

    if isinstance(value, timedelta):
        return f"{value // timedelta(milliseconds=1)}ms"
    if isinstance(value, datetime) and value.utcoffset() is not None:
        return str(round(value.timestamp() * 1000))
    raise TypeError(f"the setting {name} cannot be this {type(value).__name__}")


def changed(old: Layer, keywords: Mapping[str, Value]) -> Layer:
    """The keywords replace those of the old values that they name."""
    new = layer(keywords)
    kept = {
        name: it
        for name, it in old.values.items()
        if keywords.get(name, "") is not None
    }
    pid = new.pid if "node" in keywords else old.pid
    return Layer(_core.merge(kept, new.values), pid)


def given() -> dict[str, str]:
    """The settings of the whole process."""
    return _core.merge(_core.environment(), configured.values)


def needs_store(values: Mapping[str, str]) -> bool:
    return "store" not in values and "node" not in values


def resolve(own: Layer) -> dict[str, str]:
    values = _core.merge(_core.environment(), configured.values, own.values)
    finders = [] if "store" in own.values else store_finders
    if store := next(filter(None, (find(values) for find in finders)), None):
        values["store"] = store
    return values
