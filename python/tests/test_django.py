"""Django projects, with no store but their own database."""

import shutil
import textwrap
from pathlib import Path

import psycopg
import pytest
from databases import mysql, postgres, sqlite, url_of
from test_manual import TAGS

HEAD = """
from django.db import models
from rimeid.django import IdField
"""
UNREACHABLE = {
    "ENGINE": "django.db.backends.postgresql",
    "NAME": "shop",
    "HOST": "/no/such/folder",
}
on_each_database = pytest.mark.parametrize("database", [sqlite, postgres, mysql])


def project(place, database, models, settings=""):
    """Writes it, and gives a function that runs its commands."""
    shutil.copytree(Path(__file__).parent / "project", place.path, dirs_exist_ok=True)
    place.write("shop/__init__.py", "")
    place.write("shop/models.py", HEAD + textwrap.dedent(models))
    with (place.path / "settings.py").open("a") as file:
        file.write(textwrap.dedent(settings))
    place.env |= {"DJANGO_SETTINGS_MODULE": "settings", "DATABASE": repr(database)}
    place.env.pop("RIMEID_STORE", None)
    return lambda *args: place.python("-m", "django", *args)


def checks(place):
    return place.run("""
        import django
        from django.core.checks import run_checks
        django.setup()
        print(*run_checks(), sep="\\n")
    """)


def test_id_fields_in_migrations_the_admin_and_rest_framework(place):
    models = """
        import rimeid
        class Customer(models.Model):
            id = IdField(primary_key=True)
        class Order(models.Model):
            id = IdField(primary_key=True)
            customer = models.ForeignKey(Customer, on_delete=models.CASCADE)
        class Account(models.Model):
            customer = models.OneToOneField(Customer, models.CASCADE, primary_key=True)
        class Note(models.Model):
            id = models.BigAutoField(primary_key=True)
            orders = models.ManyToManyField(Order)
            account = models.ForeignKey(Account, models.CASCADE, null=True)
            parent = models.ForeignKey("self", models.CASCADE, null=True)
            tweet = IdField(null=True)
        class Receipt(models.Model):
            number = IdField(default=rimeid.next_id)
    """
    manage = project(place, postgres(), models, WITH_ADMIN)
    manage("makemigrations", "shop")
    migration = (place.path / "shop/migrations/0001_initial.py").read_text()
    assert (
        "rimeid.django.IdField(" in migration
        and "rimeid.django.AutoField(" in migration
    )
    assert migration.count("default") == 1 and "default=rimeid.next_id" in migration
    assert "._" not in migration
    manage("migrate")
    manage("makemigrations", "--check")
    assert place.python("use.py") == "done\n"


WITH_ADMIN = """
    ROOT_URLCONF = "urls"
    INSTALLED_APPS += [f"django.contrib.{it}" for it in ADMIN_APPS] + ["rest_framework"]
"""


@on_each_database
def test_an_auto_field_saves_as_a_big_auto_field_does(place, database):
    models = """
        class Named(models.Model):
            name = models.CharField(max_length=9, unique=True, null=True)
            price = models.IntegerField(default=1)
            class Meta:
                abstract = True
        class Item(Named):
            pass
        class Counted(Named):
            id = models.BigAutoField(primary_key=True)
        class Gift(Item):
            parts = models.ManyToManyField(Item, related_name="gifts")
    """
    manage = project(place, database(), models)
    manage("migrate", "--run-syncdb")
    assert place.python("auto.py") == "done\n"
    if database is sqlite:
        assert place.leases() == [True] and (place.path / "shop.db.rimeid").is_dir()
    else:
        assert "rimeid_records" in manage("inspectdb") and place.leases() == []


@on_each_database
def test_a_live_model_is_switched_and_switched_back(place, database):
    settings = 'DEFAULT_AUTO_FIELD = os.environ["FIELD"]'
    manage = project(place, database(), "class Item(models.Model): pass", settings)
    old, new = "django.db.models.BigAutoField", "rimeid.django.AutoField"

    def on(field, *commands):
        """Runs the commands in a container with that field, and then inserts."""
        place.env["FIELD"] = field
        program = f"""
            import django
            from django.core.management import call_command
            django.setup()
            for command in {commands}:
                call_command(*command.split(), verbosity=0)
            print(django.apps.apps.get_model("shop.Item").objects.create().id)
        """
        return int(place.run(program))

    change = "makemigrations shop", "migrate"
    ids = [on(old, *change), on(new, *change), on(old), on(old, "migrate shop 0001")]
    assert len(set(ids)) == 4 and ids[0] == 1 and ids[1] > 2**53
    assert "[ ] 0002" in manage("showmigrations")


@pytest.mark.parametrize("key", ["pass", "id = IdField(primary_key=True)"])
def test_commands_and_celery_start_with_no_store(place, key):
    models = f"""
        from django.contrib.auth.models import AbstractUser
        class User(AbstractUser):
            {key}
    """
    settings = """
        INSTALLED_APPS += ["django.contrib.auth", "django.contrib.contenttypes"]
        INSTALLED_APPS += ["django.contrib.staticfiles"]
        AUTH_USER_MODEL, STATIC_ROOT = "shop.User", "static"
    """
    project(place, sqlite(), models, settings)
    place.run("""
        import celery
        from django.core.management import execute_from_command_line
        for command in ["check", "makemigrations shop", "collectstatic --noinput"]:
            execute_from_command_line(["manage.py", *command.split()])
        celery.Celery().loader.init_worker()
    """)
    assert not (place.path / "shop.db.rimeid").exists()


@pytest.mark.parametrize("is_configured", [False, True])
def test_parallel_tests_leave_the_real_database_alone(place, is_configured):
    database = postgres()
    manage = project(place, database, "class Item(models.Model): pass")
    if is_configured:
        place.env["RIMEID_STORE"] = url_of(database, "postgres")
    (place.path / "temporary").mkdir()
    place.env["TMPDIR"] = str(place.path / "temporary")
    tests = """
        import rimeid
        from django.test import TestCase
        from .models import Item
        AT_IMPORT = rimeid.next_id()
        class First(TestCase):
            def test_it(self):
                assert Item.objects.create().id > 2**53
        class Second(First):
            pass
    """
    place.write("shop/tests.py", tests)
    assert "Found 2 test" in manage("test", "shop", "--parallel=2")
    with psycopg.connect(url_of(database, "postgres")) as connection:
        left = "SELECT count(*), to_regclass('rimeid_records') FROM pg_database"
        left += " WHERE datname ~ %s"
        assert connection.execute(left, [database["NAME"]]).fetchone() == (1, None)
    assert not list((place.path / "temporary").iterdir())


@pytest.mark.parametrize(
    ("more", "why"),
    [
        ({"OPTIONS": {"sslmode": "require", "connect_timeout": 3}}, None),
        ({"OPTIONS": {"passfile": "secrets"}}, "passfile"),
        ({"OPTIONS": {"channel_binding": "require"}}, "channel_binding"),
        ({"ENGINE": "django.db.backends.dummy"}, "cannot be in"),
    ],
)
def test_a_check_says_if_the_database_cannot_be_the_store(place, more, why):
    database = UNREACHABLE | {"PASSWORD": "sesame"} | more
    project(place, database, "class Item(models.Model): pass")
    said = checks(place)
    assert "sesame" not in said
    assert why in said and "RIMEID_STORE" in said if why else not said.strip()


def test_a_check_reports_a_generic_key_that_is_too_narrow(place):
    models = """
        from taggit.managers import TaggableManager
        class Item(models.Model):
            tags = TaggableManager()
    """
    settings = 'INSTALLED_APPS += ["django.contrib.contenttypes", "taggit"]'
    project(place, sqlite(), models, settings)
    assert "taggit.TaggedItem.object_id: (rimeid.E002)" in checks(place)

    place.write("shop/models.py", TAGS)
    assert "rimeid.E002" not in checks(place)


def test_ids_reach_javascript_as_strings(place):
    models = """
        class Item(models.Model):
            pass
        class Tweet(models.Model):
            id = IdField(primary_key=True)
            item = models.ForeignKey(Item, models.CASCADE)
            others = models.ManyToManyField(Item, related_name="+")
    """
    settings = (
        'INSTALLED_APPS += ["django.contrib.contenttypes", "django.contrib.auth"]'
    )
    project(place, sqlite(), models, settings)
    assert place.python("apis.py") == "done\n"


def test_a_store_that_would_not_cover_every_database_is_refused(place):
    settings = f'DATABASES["main"] = {UNREACHABLE}'
    project(place, sqlite(), "class Item(models.Model): pass", settings)
    assert "covers one machine" in checks(place)

    project(place, UNREACHABLE, "class Item(models.Model): pass")
    place.run("""
        import django, pytest, rimeid.sqlalchemy, sqlalchemy
        rimeid.sqlalchemy.use_engine(sqlalchemy.create_engine("sqlite://"))
        with pytest.raises(rimeid.ConfigError, match="several databases"):
            django.setup()
    """)


def test_tests_keep_a_store_that_is_not_the_project_s_database(place):
    manage = project(place, sqlite(), "class Item(models.Model): pass")
    url = place.env["RIMEID_STORE"] = url_of(postgres(), "postgres")
    place.write("shop/tests.py", "import rimeid\nrimeid.next_id()")
    manage("test", "shop")
    with psycopg.connect(url) as connection:
        assert connection.execute("TABLE rimeid_records").fetchall()
