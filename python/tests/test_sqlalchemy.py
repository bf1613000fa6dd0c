"""SQLAlchemy and Alembic, with no store but the engine's database."""

import textwrap

import pytest
from databases import postgres, sqlite, url_of

MODELS = """
import asyncio, sys, pytest, rimeid
from sqlalchemy import *
from sqlalchemy.exc import StatementError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import *
from rimeid.sqlalchemy import id_column, use_engine

class Base(DeclarativeBase):
    pass
class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = id_column(primary_key=True)
    item: Mapped[str]
class Data(MappedAsDataclass, Base):
    __tablename__ = "data"
    id: Mapped[int] = id_column()
    item: Mapped[str]
class Given(MappedAsDataclass, Base):
    __tablename__ = "given"
    item: Mapped[str]
    id: Mapped[int] = id_column(default=None)
"""
SYNC = [(sqlite, "sqlite"), (postgres, "postgresql+psycopg")]
ASYNC = [(sqlite, "sqlite+aiosqlite"), (postgres, "postgresql+asyncpg")]


def run(place, program, *args):
    place.env.pop("RIMEID_STORE")
    return place.run(MODELS + textwrap.dedent(program), *args)


@pytest.mark.parametrize(("database", "scheme"), SYNC)
def test_each_kind_of_insert_gets_ids(place, database, scheme):
    program = """
        engine = create_engine(sys.argv[1])
        Base.metadata.create_all(engine)
        with Session(engine) as session:
            for model in Order, Data, Given:
                session.add_all([model(item="tea"), model(item="cup")])
                session.execute(insert(model), [{"item": "pot"}] * 500)
                session.execute(insert(model).values([{"item": "jug"}] * 2))
                ids = session.scalars(select(model.id)).all()
                assert len(set(ids)) == 504 and min(ids) > 2**53
            session.add(Given("old", id=7))
            assert session.get(Given, 7)
            copy = insert(Order).from_select(["item"], select(Data.item))
            for statement in copy, select(Order).from_statement(copy.returning(Order)):
                with pytest.raises(StatementError, match="all of its rows one ID"):
                    session.execute(statement)
        assert inspect(engine).has_table("rimeid_records") == (engine.name != "sqlite")

        use_engine(create_engine(sys.argv[1]))
        other = create_engine("sqlite://")
        Base.metadata.create_all(other)
        with other.begin() as connection:
            with pytest.raises(StatementError, match="several databases.*RIMEID_STORE"):
                connection.execute(insert(Order), {"item": "tea"})
            rimeid.configure(store="file:~/ids")
            connection.execute(insert(Order), {"item": "tea"})
    """
    run(place, program, url_of(database(), scheme))


@pytest.mark.parametrize(("database", "scheme"), ASYNC)
def test_the_loop_runs_while_an_insert_waits_for_a_node(place, database, scheme):
    program = """
        async def main():
            engine = create_async_engine(sys.argv[1])
            async with engine.begin() as connection:
                await connection.run_sync(Base.metadata.create_all)
            rimeid.configure(nodes="0-0", claim_timeout="20s")
            use_engine(engine)
            holder = rimeid.Generator()
            first = await holder.next_id_async()
            # If the insert held up the loop, the only node would never be released.
            asyncio.get_running_loop().call_later(0.3, holder.close)
            async with AsyncSession(engine) as session:
                session.add(order := Order(item="tea"))
                await session.flush()
                assert order.id > first
            await engine.dispose()
        asyncio.run(main())
    """
    run(place, program, url_of(database(), scheme))


def test_an_engine_that_connects_in_its_own_way_asks_for_a_store(place):
    program = """
        import sqlite3
        hooked = create_engine("sqlite:///a.db")
        event.listen(hooked, "do_connect", lambda *_: None)
        own = create_engine("sqlite://", creator=lambda: sqlite3.connect("b.db"))
        for engine in hooked, own:
            with pytest.raises(rimeid.ConfigError, match="RIMEID_STORE"):
                use_engine(engine)
    """
    run(place, program)


@pytest.mark.parametrize("option", ["default", "insert_default"])
def test_another_default_is_refused(place, option):
    run(place, f"pytest.raises(TypeError, id_column, {option}=7).match('no other')")


@pytest.mark.parametrize(
    "other", [{"hostaddr": "127.0.0.2"}, {"server_settings": {"search_path": "b"}}]
)
def test_engines_that_differ_only_in_an_option_are_two_databases(place, other):
    program = f"""
        url = "postgresql+psycopg://user@localhost/shop"
        use_engine(create_engine(url))
        with pytest.raises(rimeid.ConfigError, match="several databases|hostaddr"):
            use_engine(create_engine(url, connect_args={other}))
    """
    run(place, program)


@pytest.mark.parametrize("first", ["rimeid", "alembic.autogenerate"])
def test_autogenerate_leaves_the_store_alone(place, first):
    database = postgres()
    program = f"""
        import {first}, rimeid, sqlalchemy
        from alembic.autogenerate import compare_metadata
        from alembic.migration import MigrationContext
        store = "{url_of(database, "postgres")}"
        rimeid.Segment("a", create=1, store=store, segment_table="numbers").next_id()
        engine = sqlalchemy.create_engine("{url_of(database, "postgresql+psycopg")}")
        with engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE old ()")
            assert len(sqlalchemy.inspect(connection).get_table_names()) == 3
            context = MigrationContext.configure(connection)
            steps = compare_metadata(context, sqlalchemy.MetaData())
        assert [(step, it.name) for step, it in steps] == [("remove_table", "old")]
    """
    place.run(program)
