"""Makes libraries for APIs write IDs as strings, since JavaScript rounds numbers."""

from importlib import import_module
from typing import Annotated, Any

from .._imports import when_imported
from ._fields import FIELDS, AutoField, IdField


@when_imported("rest_framework.serializers")
def _teach_rest_framework(_: Any) -> None:
    import_module(".rest", __package__)


@when_imported("graphene_django.converter")
def _teach_graphene(converter: Any) -> None:
    converter.convert_django_field.register(IdField, converter.convert_field_to_id)


@when_imported("strawberry_django.fields.types")
def _teach_strawberry(types: Any) -> None:
    types.field_type_map.update(dict.fromkeys(FIELDS, types.strawberry.ID))
    types.relay_field_type_map[AutoField] = types.relay.GlobalID


@when_imported("ninja.orm.fields")
def _teach_ninja(fields: Any) -> None:
    from pydantic import BeforeValidator

    from ..pydantic import Id

    for field in FIELDS:
        fields.register_field(field, Id)
    # Ninja's own type for a many-to-many field can have only a plain type as its key.
    original = fields.create_m2m_link_type
    link = Annotated[Id, BeforeValidator(lambda value: getattr(value, "pk", value))]
    fields.create_m2m_link_type = lambda key: link if key is Id else original(key)
