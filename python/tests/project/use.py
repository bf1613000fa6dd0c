"""Uses the project's models as an application would."""

import json

import django
from django.apps import apps
from django.test import Client
from rest_framework import serializers
from rest_framework.renderers import JSONRenderer

django.setup()
Customer, Order, Account, Note = (
    apps.get_model("shop", name) for name in ["Customer", "Order", "Account", "Note"]
)

customer = Customer.objects.create()
orders = Order.objects.bulk_create(Order(customer=customer) for _ in range(500))
saved = list(customer.order_set.order_by("id").values_list("id", flat=True))
assert saved == [order.id for order in orders] and saved[0] > customer.id > 2**53
copy = Order.objects.get(id=saved[0])
copy.pk, copy._state.adding = None, True
copy.save()
assert copy.id > saved[-1]

browser = Client()
browser.force_login(apps.get_model("auth", "User").objects.create_superuser("admin"))
assert 'name="id"' not in browser.get("/admin/shop/order/add/").text
for page in ["add", f"{saved[0]}/change"]:
    reply = browser.post(f"/admin/shop/order/{page}/", {"customer": customer.id})
    assert reply.status_code == 302
assert Order.objects.count() == 502
assert f"/{copy.id}/change/" in browser.get("/admin/shop/order/").text


def serializer(model, fields="__all__", depth=0, **declared):
    meta = type("Meta", (), {"model": model, "fields": fields, "depth": depth})
    return type("Any", (serializers.ModelSerializer,), {"Meta": meta, **declared})


def as_json(serializer, instance):
    return json.loads(JSONRenderer().render(serializer(instance).data))


order, order_id, customer_id = orders[0], str(saved[0]), str(customer.id)
assert as_json(serializer(Order), order) == {"id": order_id, "customer": customer_id}
assert as_json(serializer(Order, depth=1), order)["customer"] == {"id": customer_id}
declared = {
    "buyer": serializers.PrimaryKeyRelatedField(source="customer", read_only=True),
    "payer": serializers.ReadOnlyField(source="customer.id"),
    "owner": serializers.IntegerField(source="customer_id"),
}
by_hand = serializer(Order, ["pk", "customer_id", *declared], **declared)
assert list(as_json(by_hand, order).values()) == [order_id, *[customer_id] * 4]
assert order_id in as_json(serializer(Customer, ["order_set"]), customer)["order_set"]

# A key that is no Snowflake ID stays a number.
account, parent = Account.objects.create(customer=customer), Note.objects.create()
given = {"orders": [order_id], "account": customer_id, "parent": 1, "tweet": order_id}
new = serializer(Note)(data=given)
assert new.is_valid(), new.errors
assert as_json(serializer(Note), new.save()) == {"id": 2, **given}
assert as_json(serializer(Note), parent)["account"] is None
assert serializer(Order)(data={"customer": customer.id}).is_valid()
assert not serializer(Order)(data={"customer": float(customer.id)}).is_valid()
print("done")
