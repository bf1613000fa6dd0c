"""A key column for SQLAlchemy."""

import functools
import inspect
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from sqlalchemy import BigInteger, ColumnDefault, Engine, Insert
from sqlalchemy.orm import MappedColumn, mapped_column
from sqlalchemy.sql import visitors
from sqlalchemy.util import await_only

from . import _database, _default, _settings
from ._errors import ConfigError, Error

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

__all__ = ["id_column", "use_engine"]

# Each engine that has been looked at, with what `configure` had been given by then.
_seen: WeakKeyDictionary[Engine, _settings.Layer] = WeakKeyDictionary()


def id_column(
    *args: Any, primary_key: bool = True, **options: Any
) -> MappedColumn[int]:
    """A BIGINT that gets an ID when its row is inserted.

    It takes what `mapped_column` does. In a dataclass, it is left out of `__init__`.
    """
    if any(options.get(it) is not None for it in ("default", "insert_default")):
        raise TypeError("an id_column's default is a new ID, so it takes no other")
    is_left_out = not options.keys() & {"init", "default", "default_factory"}
    if is_left_out:
        options["init"] = False
    column = mapped_column(
        *args, type_=BigInteger, primary_key=primary_key, autoincrement=False, **options
    )
    # With this mark, a class that is no dataclass would refuse the `init`.
    column._has_dataclass_arguments &= not is_left_out
    # As a keyword, this would clash with a dataclass's `default`.
    column.column.default = None
    ColumnDefault(_next_id)._set_parent_with_dispatch(column.column)
    return column


def use_engine(engine: "Engine | AsyncEngine") -> None:
    """Makes the engine's database the store, unless one is configured.

    An insert does that by itself. This is for IDs and probes that come before any.
    """
    plain = engine if isinstance(engine, Engine) else engine.sync_engine
    configured = _settings.configured
    if _seen.get(plain) is not configured:
        if _settings.needs_store(_settings.given()):
            _database.choose(_database_of(plain))
        _seen[plain] = configured


def _database_of(engine: Engine) -> _database.Database:
    try:
        # The function that connects has the URL's parameters, and `connect_args` too.
        creator = getattr(engine.pool, "_creator", None)
        known = (
            inspect.getclosurevars(creator).nonlocals
            if inspect.isfunction(creator)
            else {}
        )
        if "cparams" not in known or engine.dialect.dispatch.do_connect:
            raise ConfigError("it connects with a function of its own")
        if engine.name == "sqlite":
            return _database.from_file(known.get("cargs_tup", known.get("cargs"))[0])
        return _database.from_driver(engine.name, known["cparams"])
    except ConfigError as error:
        message = f"the engine's database cannot be the store: {error}"
        raise ConfigError(f"{message}; {_database.ADVICE}") from None


@functools.lru_cache(maxsize=16)
def _inserts_from_select(statement: Any) -> bool:
    parts = visitors.iterate(statement)
    return any(isinstance(it, Insert) and it.select is not None for it in parts)


def _next_id(context: Any) -> int:
    if _inserts_from_select(context.compiled.statement):
        raise Error(
            "INSERT .. SELECT would give all of its rows one ID; select the IDs too, "
            "as with rimeid.next_id() in PostgreSQL"
        )
    use_engine(context.root_connection.engine)
    if not context.dialect.is_async:
        return _default.next_id()
    # This runs on the event loop's thread, in a greenlet that can yield to the loop.
    return _default.try_next_id() or await_only(_default.next_id_async())
