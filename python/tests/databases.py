"""A new, empty database of each kind, as Django's settings name it."""

import os
import uuid
from urllib.parse import urlsplit

import MySQLdb
import psycopg


def _settings(engine, url):
    parts = urlsplit(url)
    return {
        "ENGINE": f"django.db.backends.{engine}",
        "NAME": f"t{uuid.uuid4().hex}",
        "USER": parts.username,
        "PASSWORD": parts.password or "",
        "HOST": parts.hostname,
        "PORT": parts.port,
    }


def postgres():
    url = os.environ["RIMEID_TEST_POSTGRES"]
    settings = _settings("postgresql", url)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {settings['NAME']}")
    return settings


def mysql():
    settings = _settings("mysql", os.environ["RIMEID_TEST_MYSQL"])
    names = ["HOST", "PORT", "USER", "PASSWORD"]
    with MySQLdb.connect(**{it.lower(): settings[it] for it in names}) as connection:
        connection.cursor().execute(f"CREATE DATABASE {settings['NAME']}")
    return settings


def sqlite():
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}


def url_of(settings, scheme):
    if "HOST" not in settings:
        return f"{scheme}:///{settings['NAME']}"
    return scheme + "://{USER}:{PASSWORD}@{HOST}:{PORT}/{NAME}".format(**settings)
