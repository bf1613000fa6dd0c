"""Which store a Django project has."""

import re
import sys
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from .. import _database, _settings
from .._errors import ConfigError


def default_database() -> _database.Database:
    """This reads the settings, and does not connect."""
    connection: Any = connections["default"]
    settings = connection.settings_dict
    try:
        if connection.vendor == "sqlite":
            if any(it.vendor != "sqlite" for it in connections.all()):
                raise ConfigError("it covers one machine, and another database may not")
            return _database.from_file(settings["NAME"])
        if not settings["NAME"]:
            raise ConfigError("it has no NAME")
        if connection.vendor not in ("postgresql", "mysql"):
            raise ConfigError(f"a store cannot be in {connection.display_name}")
        parameters = connection.get_connection_params()
        if role := settings["OPTIONS"].get("assume_role"):
            parameters["server_settings"] = {"role": role}
        return _database.from_driver(connection.vendor, parameters)
    except (ConfigError, ImproperlyConfigured) as error:
        message = f'DATABASES["default"] cannot be the store: {error}'
        raise ConfigError(f"{message}; {_database.ADVICE}") from None


def is_testing() -> bool:
    """A shell can set up the test environment too, but it has the real database."""
    state = getattr(sys.modules.get("django.test.utils"), "_TestState", None)
    has_runner = "django.test.runner" in sys.modules or "pytest_django" in sys.modules
    return has_runner and hasattr(state, "saved_data")


def _find_store(values: Mapping[str, str]) -> str | None:
    if is_testing():
        # A lease in a test's database would keep that from being cloned or dropped.
        store = values.get("store")
        return (
            None
            if store and not _is_project_database(store)
            else _database.temporary_store()
        )
    if _settings.needs_store(values):
        return _database.choose(default_database())
    return None


def _is_project_database(store: str) -> bool:
    """By now the settings may have the name of a test's database, or of its clone."""
    parts = urlsplit(store)
    name = re.escape(unquote(parts.path.lstrip("/")))
    names = (str(it["NAME"]) for it in connections.settings.values())
    is_named = any(re.fullmatch(rf"{name}|test_{name}(_\w+)?", it) for it in names)
    return is_named and parts.scheme.startswith(("postgres", "mysql", "mariadb"))


_settings.store_finders.insert(0, _find_store)
# This refuses if SQLAlchemy has chosen another database, whose store may be in use.
if _database.is_chosen():
    _find_store(_settings.given())
