"""A Django project with the manual's models, on SQLite and on PostgreSQL."""

import os
import shutil
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
from test_manual import MODELS

MORE_MODELS = """

class Account(models.Model):
    customer = models.OneToOneField(Customer, models.CASCADE, primary_key=True)


class Note(models.Model):
    orders = models.ManyToManyField(Order)
    account = models.ForeignKey(Account, models.CASCADE, null=True)
    parent = models.ForeignKey("self", models.CASCADE, null=True)
    tweet = IdField(null=True)
"""


def postgres():
    url, name = os.environ["RIMEID_TEST_POSTGRES"], f"t{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    parts = urlsplit(url)
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": name,
        "USER": parts.username,
        "PASSWORD": parts.password,
        "HOST": parts.hostname,
        "PORT": parts.port,
    }


def sqlite():
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}


@pytest.mark.parametrize("database", [sqlite, postgres])
def test_migrations_bulk_create_the_admin_and_rest_framework(place, database):
    shutil.copytree(Path(__file__).parent / "project", place.path, dirs_exist_ok=True)
    place.write("shop/__init__.py", "")
    place.write("shop/models.py", MODELS + MORE_MODELS)
    place.env |= {"DJANGO_SETTINGS_MODULE": "settings", "DATABASE": repr(database())}
    place.python("-m", "django", "makemigrations", "shop")
    migration = (place.path / "shop/migrations/0001_initial.py").read_text()
    assert "rimeid.django.IdField(" in migration and "default" not in migration
    place.python("-m", "django", "migrate")
    place.python("-m", "django", "makemigrations", "--check")
    assert place.leases() == []
    assert place.python("use.py") == "done\n"
