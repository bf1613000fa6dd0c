"""Makes Django REST framework write IDs as strings, since JavaScript rounds numbers."""

from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.db import models
from rest_framework import serializers

__all__ = ["IdField"]


class IdField(serializers.IntegerField):
    """Writes a string. It reads a string or an integer, but no float."""

    def to_internal_value(self, data: Any) -> int:
        if isinstance(data, float):
            self.fail("invalid")
        return super().to_internal_value(data)

    def to_representation(self, value: int) -> Any:
        return str(value)


def install(model_field: type["models.Field[Any, Any]"]) -> None:
    """Every ModelSerializer then writes such fields, and keys to them, as strings."""
    base: Any = serializers.ModelSerializer
    base.serializer_field_mapping[model_field] = IdField
    original = base.get_fields

    def get_fields(self: Any) -> Any:
        fields = original(self)
        for name, field in fields.items():
            if isinstance(_target(self.Meta.model, field.source or name), model_field):
                fields[name] = _as_string(field)
        return fields

    base.get_fields = get_fields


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
    elif type(field) is serializers.IntegerField:
        return IdField(**given)
    return field
