"""Each library for APIs writes both fields as strings, and says so in its schema."""

import json

import django
from django.apps import apps
from django.db import connection
from django.urls import path

django.setup()

import graphene  # noqa: E402
import graphene_django  # noqa: E402
import ninja.testing  # noqa: E402
import strawberry  # noqa: E402
import strawberry_django  # noqa: E402
from drf_spectacular import generators, openapi  # noqa: E402
from rest_framework import generics, serializers  # noqa: E402
from rest_framework.schemas.openapi import AutoSchema  # noqa: E402

Item, Tweet = (apps.get_model("shop", it) for it in ["Item", "Tweet"])
with connection.schema_editor() as editor:
    editor.create_model(Item)
    editor.create_model(Tweet)
item = Item.objects.create()
tweet = Tweet.objects.create(item=item)
tweet.others.add(item)
ALL = {"id": str(tweet.id), "item": str(item.id), "others": [str(item.id)]}


def make(name, base, **meta):
    inner = type(
        "Meta", (), {"__module__": __name__, "__qualname__": f"{name}.Meta", **meta}
    )
    return type(
        name, (base,), {"__module__": __name__, "__qualname__": name, "Meta": inner}
    )


def assert_strings(schema):
    for name, it in schema["properties"].items():
        it = it["items"] if name == "others" else it.get("anyOf", [it])[0]
        assert it["type"] == "string", (name, schema)


for row, expected in (item, {"id": str(item.id)}), (tweet, ALL):
    model, fields = type(row), list(expected)
    rest = make("Row", serializers.ModelSerializer, model=model, fields=fields)
    assert json.loads(json.dumps(rest(row).data)) == expected
    assert_strings(AutoSchema().map_serializer(rest()))
    view = generics.RetrieveUpdateAPIView.as_view(
        serializer_class=rest, queryset=model.objects.all(), schema=openapi.AutoSchema()
    )
    whole = generators.SchemaGenerator(patterns=[path("<pk>", view)]).get_schema()
    assert_strings(whole["components"]["schemas"]["Row"])
    assert whole["paths"]["/{id}"]["get"]["parameters"][0]["schema"]["type"] == "string"

    schema = make(model.__name__, ninja.ModelSchema, model=model, fields=fields)
    api = ninja.NinjaAPI(urls_namespace=model.__name__)

    @api.post("/", response=schema)
    def echo(request, body: schema):
        return model.objects.get(id=body.id)  # noqa: B023

    client = ninja.testing.TestClient(api)
    sent = expected | {"item_id": str(item.id)}
    reply = client.post("/", json=sent).json()
    assert reply == expected, reply
    assert client.post("/", json=sent | {"id": row.id}).status_code == 422
    for mode in "validation", "serialization":
        assert_strings(schema.model_json_schema(mode=mode))

    answer = {"row": {"id": str(row.id)}}
    kind = make(
        model.__name__, graphene_django.DjangoObjectType, model=model, fields=["id"]
    )
    query = type("Query", (graphene.ObjectType,), {"row": graphene.Field(kind)})
    assert graphene.Schema(query).execute("{row{id}}", root={"row": row}).data == answer

    kind = strawberry_django.type(model, fields=["id"])(type(model.__name__, (), {}))
    field = strawberry.field(resolver=lambda: row, graphql_type=kind)  # noqa: B023
    graph = strawberry.Schema(strawberry.type(type("Query", (), {"row": field})))
    assert graph.execute_sync("{row{id}}").data == answer and "id: ID!" in str(graph)
print("done")
