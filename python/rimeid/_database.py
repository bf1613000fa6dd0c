"""The application's own database, as the store of a process that was given none."""

import functools
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from multiprocessing.util import Finalize
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from . import _core, _settings
from ._errors import ConfigError

ADVICE = "set RIMEID_STORE to the URL of one store, or call rimeid.configure(store=...)"

# The names that drivers have for a parameter, with the one that a store's URL has.
_NAMES = {
    "database": "dbname",
    "db": "dbname",
    "passwd": "password",
    "unix_socket": "socket",
}
_COPIED = {"host", "hostaddr", "port", "user", "options", "socket"}
# These lead to settings that only the driver reads.
_INDIRECT = re.compile("service.*|passfile|dsn|conninfo|read_default_.*|unix_sock")
# The store follows each of these, or refuses it.
_SECURITY = re.compile("ssl|tls|gss|channel_binding|require")
_VARIABLES = [
    "service",
    "channel_binding",
    "require_auth",
    "requiressl",
    "gssencmode",
    "sslcrl",
]
_FILES = {
    "sslrootcert": "root.crt",
    "sslcrl": "root.crl",
    "sslcert": "postgresql.crt",
    "sslkey": "postgresql.key",
}
_MODES_WITH_TLS = "require", "verify-ca", "verify-full", True


class Database(NamedTuple):
    url: str
    place: tuple[str, ...]
    """What tells it from another database, whichever driver and user connect to it."""


def from_file(path: str | os.PathLike[str] | None) -> Database:
    """For SQLite. A link or a relative path leads to the same folder as any other."""
    name = os.fspath(path or ":memory:")
    if re.match("(file:)?:memory:|file:.*mode=memory", name):
        return Database(temporary_store(), ("memory",))
    if name.startswith("file:"):
        raise ConfigError("its file is given as a URI")
    folder = f"{os.path.realpath(name)}.rimeid"
    return Database(f"file:{folder}", (folder,))


def from_driver(kind: str, parameters: Mapping[str, Any]) -> Database:
    """For a server, given the keywords of its driver's `connect`."""
    scheme = {"postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}.get(kind)
    if scheme is None:
        raise ConfigError(f"a store cannot be in {kind}")
    given = {_NAMES.get(name, name): it for name, it in parameters.items()}
    if scheme == "postgres":
        given = _defaults_of_libpq(given) | given
    query = _query(given)
    dbname, password = (given.get(name) or "" for name in ("dbname", "password"))
    if not isinstance(password, str):
        raise ConfigError("its password is no text")
    port = query.get("port") or ("5432" if scheme == "postgres" else "3306")
    host = query.get("socket") or query.get("host", "")
    others = (
        query.get(it, "") for it in ("hostaddr", "options", "options[search_path]")
    )
    place = scheme, host, port, dbname, *others

    server = ""
    if scheme == "mysql":
        host, user = query.pop("host", "localhost"), query.pop("user", "")
        server = f"{quote(user, '')}:{quote(password, '')}@"
        server += f"[{host}]" if ":" in host else host
        server += f":{query.pop('port', port)}"
    elif password:
        query["password"] = password
    url = f"{scheme}://{server}/{quote(dbname, '')}?{urlencode(query, quote_via=quote)}"
    # This checks the URL, and does not connect.
    _core.Settings({"store": url}).open_store()
    return Database(url, place)


def _defaults_of_libpq(given: Mapping[str, Any]) -> dict[str, Any]:
    """What PostgreSQL's drivers read by themselves, and a store would not."""
    defaults = {
        it: os.environ.get(f"PG{it.replace('_', '').upper()}") for it in _VARIABLES
    }
    mode = given.get("sslmode") or given.get("ssl") or os.environ.get("PGSSLMODE")
    for name, file in _FILES.items() if mode in _MODES_WITH_TLS else []:
        path = os.path.expanduser(f"~/.postgresql/{file}")
        if os.path.exists(path) and f"PG{name.upper()}" not in os.environ:
            defaults[name] = path
    return defaults


def _query(given: Mapping[str, Any]) -> dict[str, str]:
    query: dict[str, str] = {}
    for name, value in given.items():
        if value is None or value == "":
            continue
        if _INDIRECT.fullmatch(name):
            raise ConfigError(f"rimeid does not follow the option {name}")
        if name == "ssl" and isinstance(value, Mapping):
            query.setdefault("ssl", "true")
            query |= _query({f"ssl-{key}": it for key, it in value.items()})
        elif name == "ssl" and isinstance(value, str):
            query["ssl-mode"] = value
        elif name == "server_settings":
            query |= {f"options[{key.lower()}]": it for key, it in value.items()}
        elif name in _COPIED or _SECURITY.search(name):
            if isinstance(value, list | tuple):
                value = ",".join(map(str, value))
            if not isinstance(value, str | int | os.PathLike):
                raise ConfigError(f"rimeid cannot read the object in the option {name}")
            query[name] = str(value)
    return query


@functools.cache
def temporary_store() -> str:
    """For IDs that do not outlive the process. Its forks share it."""
    folder = tempfile.mkdtemp(prefix="rimeid-")
    # Unlike atexit, this also serves a worker of multiprocessing.
    Finalize(None, _remove, (folder,), exitpriority=-200)
    return f"file:{folder}"


def _remove(folder: str) -> None:
    _core.release_all()
    shutil.rmtree(folder, ignore_errors=True)


_chosen: dict[str, Database] = {}


def choose(database: Database) -> str:
    """Makes it this process's store, for good, and gives its URL."""
    chosen = _chosen.setdefault("store", database)
    if chosen.place != database.place:
        raise ConfigError(
            "this process inserts through several databases, and processes that chose "
            f"different ones as their store could repeat IDs; {ADVICE}"
        )
    return chosen.url


def is_chosen() -> bool:
    return bool(_chosen)


def _chosen_store(values: Mapping[str, str]) -> str | None:
    return _chosen["store"].url if _chosen and _settings.needs_store(values) else None


_settings.store_finders.append(_chosen_store)
