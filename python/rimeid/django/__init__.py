"""A model field for Django."""

import functools
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from django.db import models

from .. import next_id

__all__ = ["IdField"]

if TYPE_CHECKING:
    _Base = models.BigIntegerField[int, int]
else:
    _Base = models.BigIntegerField


class IdField(_Base):
    """A BIGINT that holds a Snowflake ID.

    As a primary key it gets its ID when the instance is made. Any other has no default,
    since a migration that adds a column would give all of its rows the same value.
    """

    description = "Snowflake ID"

    def __init__(self, *args: Any, **options: Any) -> None:
        if options.get("primary_key"):
            options.setdefault("default", next_id)
            options.setdefault("editable", False)
        super().__init__(*args, **options)

    def deconstruct(self) -> Any:
        name, path, args, options = super().deconstruct()
        if self.primary_key:
            if options.get("default") is next_id:
                del options["default"]
            options["editable"] = self.editable
        return name, path, args, options

    def contribute_to_class(self, *args: Any, **options: Any) -> None:
        super().contribute_to_class(*args, **options)
        _teach_rest_framework()


@functools.cache
def _teach_rest_framework() -> None:
    if find_spec("rest_framework"):
        from . import rest

        rest.install(IdField)
