"""The two fields."""

import traceback
from typing import TYPE_CHECKING, Any

from django.db import models

from .._default import next_id, try_next_id

if TYPE_CHECKING:
    _BigAutoField = models.BigAutoField[int, int]
    _BigIntegerField = models.BigIntegerField[int, int]
else:
    _BigAutoField = models.BigAutoField
    _BigIntegerField = models.BigIntegerField


class AutoField(_BigAutoField):
    """A key that gets a Snowflake ID when its instance is first saved.

    Its column is that of a BigAutoField, so code that has that field can share a table.
    The module `_saving` gives the IDs.
    """

    # Migrations name a field by this.
    __module__ = "rimeid.django"
    description = "Snowflake ID"


class IdField(_BigIntegerField):
    """A BIGINT that holds a Snowflake ID.

    As a primary key it gets its ID when the instance is made. Any other has no default,
    since a migration that adds a column would give all of its rows the same value.
    """

    __module__ = "rimeid.django"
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

    def get_default(self) -> Any:
        if self.default is not next_id:
            return super().get_default()
        # A system check makes an instance of the user model, and must need no store.
        return try_next_id() or (None if _is_checking() else next_id())


def _is_checking() -> bool:
    modules = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None)
    )
    return "django.core.checks.registry" in modules


FIELDS = AutoField, IdField
