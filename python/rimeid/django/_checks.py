"""System checks. None of them connects to anything."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.core import checks
from django.core.exceptions import FieldDoesNotExist
from django.db import models

from .. import _settings
from .._errors import ConfigError
from ._fields import FIELDS
from ._store import default_database, is_testing


@checks.register("rimeid")
def check_store(**_: Any) -> list[checks.CheckMessage]:
    """It only warns, so that an image can be built with no database set."""
    try:
        if not is_testing() and _settings.needs_store(_settings.given()):
            default_database()
    except ConfigError as error:
        return [checks.Warning(f"No ID can be made, since {error}.", id="rimeid.W001")]
    return []


@checks.register("rimeid")
def check_generic_keys(**_: Any) -> list[checks.CheckMessage]:
    with_ids = [it for it in apps.get_models() if _has_ids(it)]
    messages: list[checks.CheckMessage] = []
    for field in _narrow_object_ids() if with_ids else []:
        hint = (
            "Make it a BigIntegerField. In another package's model, such as "
            "django-taggit's, use a through model of your own that has one."
        )
        users = [it._meta.label for it in with_ids if _uses(it, field.model)]
        if users:
            text = f"This field is too narrow for the IDs of {', '.join(users)}."
            messages.append(checks.Error(text, hint, field, "rimeid.E002"))
        else:
            text = "This field is too narrow for a model that has Snowflake IDs."
            messages.append(checks.Warning(text, hint, field, "rimeid.W002"))
    return messages


def _has_ids(model: Any) -> bool:
    key = model._meta.pk
    while key.is_relation:
        key = key.target_field
    return isinstance(key, FIELDS)


def _narrow_object_ids() -> Iterator[Any]:
    for model in apps.get_models():
        for key in model._meta.private_fields:
            try:
                field = model._meta.get_field(getattr(key, "fk_field", ""))
            except FieldDoesNotExist:
                continue
            if isinstance(field, models.IntegerField):
                is_narrow = not isinstance(field, models.BigIntegerField)
            else:
                is_narrow = (getattr(field, "max_length", None) or 19) < 19
            if is_narrow and field.model is model:
                yield field


def _uses(model: Any, generic: Any) -> bool:
    """Whether it has a GenericRelation or a TaggableManager on that model."""
    related = [it.related_model for it in model._meta.private_fields]
    through = [getattr(it, "through", None) for it in model._meta.many_to_many]
    return generic in related + through
