"""Snowflake IDs that do not repeat, also in forked workers.

`next_id()` needs a store: set RIMEID_STORE, or call `configure(store=...)`. A folder
covers one machine. Several machines or containers must share a database.
"""

from . import _alembic, _hooks, _late
from ._core import Parts, decode, from_text, to_text, unix_ms
from ._default import (
    configure,
    fill,
    next_id,
    next_id_async,
    next_ids,
    next_ids_async,
    status,
)
from ._errors import ConfigError, Error, ForkError, InputError, UnavailableError
from ._generator import Generator
from ._ids import bounds
from ._segment import Segment

# Importing the package takes no module that is slow to load, such as `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._status import Status
else:

    def __getattr__(name: str) -> type:
        if name != "Status":
            raise AttributeError(f"module 'rimeid' has no attribute {name!r}")
        from ._status import Status

        return Status


__all__ = [
    "ConfigError",
    "Error",
    "ForkError",
    "Generator",
    "InputError",
    "Parts",
    "Segment",
    "Status",
    "UnavailableError",
    "bounds",
    "configure",
    "decode",
    "fill",
    "from_text",
    "next_id",
    "next_id_async",
    "next_ids",
    "next_ids_async",
    "status",
    "to_text",
    "unix_ms",
]
