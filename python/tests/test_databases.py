"""A driver's keywords lead to the same server as a store, and as securely."""

import os
import ssl
import uuid

import psycopg
import pytest
from databases import postgres, url_of

import rimeid
from rimeid._database import from_driver, from_file


def test_odd_characters_and_a_socket_reach_postgresql():
    name, password = f"a b/c?%41#{uuid.uuid4().hex}", "p&;@ /%41+"
    with psycopg.connect(url_of(postgres(), "postgres"), autocommit=True) as connection:
        connection.execute(f"""CREATE USER "{name}" PASSWORD '{password}' """)
        connection.execute(f'CREATE DATABASE "{name}" OWNER "{name}"')
        server = {"host": "127.0.0.1", "port": connection.info.port}
    given = server | {"dbname": name, "user": name, "password": password}
    url = from_driver("postgresql", given).url
    with rimeid.Generator(store=url) as ids, psycopg.connect(**given) as connection:
        ids.next_id()
        assert connection.execute("TABLE rimeid_records").fetchall()

    url = from_driver("postgresql", given | {"host": "/no/such"}).url
    with pytest.raises(rimeid.UnavailableError, match="No such file"):
        rimeid.Generator(store=url, claim_timeout="0s").next_id()


@pytest.mark.parametrize(
    ("kind", "given", "url"),
    [
        (
            "postgresql",
            {"database": "d", "ssl": "verify-full", "host": ["a", "b"], "timeout": 3},
            "postgres:///d?ssl-mode=verify-full&host=a%2Cb",
        ),
        (
            "mysql",
            {"db": "d", "user": "u", "passwd": "@", "host": "::1", "ssl": {"ca": "ca"}},
            "mysql://u:%40@[::1]:3306/d?ssl=true&ssl-ca=ca",
        ),
        (
            "mariadb",
            {"database": "d", "user": "u", "unix_socket": "/s", "ssl_mode": "DISABLED"},
            "mysql://u:@localhost:3306/d?socket=%2Fs&ssl_mode=DISABLED",
        ),
    ],
)
def test_options_are_carried_over(kind, given, url):
    assert from_driver(kind, given).url == url


@pytest.mark.parametrize(
    "given",
    [{"ssl": ssl.create_default_context()}, {"service": "a"}, {"sslcrl": "a"}],
)
def test_an_option_that_a_store_cannot_follow_is_refused(given):
    with pytest.raises(rimeid.ConfigError, match=next(iter(given))):
        from_driver("postgresql", {"dbname": "d"} | given)


def test_each_path_to_a_file_has_the_same_store(tmp_path):
    os.symlink("shop.db", tmp_path / "link")
    assert from_file(tmp_path / "link") == from_file(tmp_path / "shop.db")


def test_what_libpq_reads_by_itself_is_followed_or_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".postgresql").mkdir()
    (tmp_path / ".postgresql/root.crt").touch()
    given = {"dbname": "d", "sslmode": "require"}
    assert "root.crt" in from_driver("postgresql", given).url
    for variable in "PGCHANNELBINDING", "PGREQUIREAUTH", "PGGSSENCMODE", "PGSERVICE":
        with monkeypatch.context() as patch, pytest.raises(rimeid.ConfigError):
            patch.setenv(variable, "require")
            from_driver("postgresql", given)


def test_tenants_that_share_a_schema_get_no_store_each():
    url = url_of(postgres(), "postgres")
    with psycopg.connect(url) as connection:
        connection.execute("CREATE SCHEMA a; CREATE SCHEMA b")
    a, b = (f"{url}?options=-csearch_path%3D{it},public" for it in "ab")
    with (
        rimeid.Generator(store=a) as ids,
        pytest.raises(rimeid.Error, match="search_path"),
    ):
        ids.next_id()
        rimeid.Generator(store=b, claim_timeout="0s").next_id()
