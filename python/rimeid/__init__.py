"""Snowflake IDs that do not repeat, also in forked workers.

`next_id()` needs a store: set RIMEID_STORE, or call `configure(store=...)`. A folder
covers one machine. Several machines or containers must share a database.
"""

from . import _alembic
from ._columns import unix_ms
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
from ._generator import Generator, Status
from ._ids import Parts, bounds, decode, from_text, to_text
from ._segment import Segment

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
