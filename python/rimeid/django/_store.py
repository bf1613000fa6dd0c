"""Which store a Django project has."""

import sys
from collections.abc import Mapping
from typing import Any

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
    # A lease in a test's database would also keep that from being cloned or dropped.
    if is_testing():
        is_folder = values.get("store", "").startswith("file:")
        return None if is_folder else _database.temporary_store()
    return (
        _database.choose(default_database()) if _settings.needs_store(values) else None
    )


_settings.store_finders.insert(0, _find_store)
