"""Saves rows with an AutoField, and compares each outcome with BigAutoField's."""

import django
import pytest
from django.apps import apps
from django.db import IntegrityError, connection
from django.test.utils import CaptureQueriesContext

django.setup()


def outcomes(model):
    with CaptureQueriesContext(connection) as queries:
        tea = model.objects.create(name="tea")
        model(name="cup").save()
    yield [it["sql"][:6] for it in queries]
    model(id=tea.id, name="tea", price=2).save()
    yield model.objects.get(id=tea.id).price

    unique = ["name"] if connection.vendor != "mysql" else None
    rows = [model(name="tea", price=3), model(name="pot")]
    model.objects.bulk_create(
        rows, update_conflicts=True, update_fields=["price"], unique_fields=unique
    )
    yield [it.id and it.id == model.objects.get(name=it.name).id for it in rows]
    yield model.objects.get(id=tea.id).price
    yield model.objects.bulk_create([model(name="tea")], ignore_conflicts=True)[0].id

    mixed = [model(name="mug"), model(id=5000, name="mug")]
    model.objects.bulk_create(mixed, ignore_conflicts=True)
    yield model.objects.filter(id=5000).delete()[0]
    model.objects.bulk_create([model(name=None)] * 3, ignore_conflicts=True)
    yield model.objects.filter(name=None).delete()[0]

    again = model(name="tea")
    for save in again.save, lambda: model.objects.bulk_create([again]):
        with pytest.raises(IntegrityError):
            save()
        yield again.id
    with pytest.raises(ValueError):
        again.save(update_fields=["price"])


Item, Counted, Gift = (apps.get_model("shop", it) for it in ["Item", "Counted", "Gift"])
assert list(outcomes(Item)) == list(outcomes(Counted))
many = Item.objects.bulk_create(Item(name=str(it)) for it in range(300))
assert [it.id for it in many] == sorted(it.id for it in Item.objects.all())[3:]
gift = Gift.objects.create(name="box")
gift.parts.set(many[:2])
assert many[0].id > 2**53 and gift.id > many[-1].id and gift.parts.count() == 2
print("done")
