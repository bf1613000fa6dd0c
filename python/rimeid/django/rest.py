"""Makes Django REST framework write IDs as strings, since JavaScript rounds numbers."""

from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.db import models
from rest_framework import serializers

from ._fields import FIELDS

__all__ = ["IdField"]

# Only newer versions have it.
_BIG_INTEGER_FIELD = getattr(serializers, "BigIntegerField", None)


class IdField(serializers.CharField):
    """Writes a string. It reads a string or an integer, but no float, and gives an int.

    It is a CharField so that schemas call it a string.
    """

    def __init__(
        self, *, min_value: int = -(2**63), max_value: int = 2**63 - 1, **options: Any
    ) -> None:
        super().__init__(**options)
        self._number = serializers.IntegerField(
            min_value=min_value, max_value=max_value
        )

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, float):
            self._number.fail("invalid")
        return self._number.run_validation(data)


_base: Any = serializers.ModelSerializer
_get_fields = _base.get_fields


def _get_fields_with_strings(self: Any) -> Any:
    """Every ModelSerializer writes IDs as strings, also in keys that refer to them."""
    fields = _get_fields(self)
    for name, field in fields.items():
        if isinstance(_target(self.Meta.model, field.source or name), FIELDS):
            fields[name] = _as_string(field)
    return fields


_base.get_fields = _get_fields_with_strings
_base.serializer_field_mapping.update(dict.fromkeys(FIELDS, IdField))


def _target(model: Any, source: str) -> Any:
    """The model field whose value a source such as `author.id` gives, if any."""
    field = None
    for name in source.split("."):
        if model is None:
            return None
        meta = model._meta
        reverse = {it.get_accessor_name(): it for it in meta.related_objects}
        try:
            field = (
                meta.pk if name == "pk" else reverse.get(name) or meta.get_field(name)
            )
        except FieldDoesNotExist:
            return None
        model = field.related_model
    while field is not None and field.related_model is not None:
        is_key = isinstance(field, models.ForeignKey)
        field = field.target_field if is_key else field.related_model._meta.pk
    return field


def _as_string(field: Any) -> Any:
    relation: Any = getattr(field, "child_relation", field)
    given = field._kwargs
    if isinstance(relation, serializers.PrimaryKeyRelatedField):
        vars(relation)["pk_field"] = relation.pk_field or IdField()
    elif type(field) is serializers.ReadOnlyField:
        return IdField(**given | {"read_only": True})
    elif type(field) in (serializers.IntegerField, _BIG_INTEGER_FIELD):
        return IdField(**{k: it for k, it in given.items() if k != "coerce_to_string"})
    return field
