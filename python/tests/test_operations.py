"""Probes, logs, frozen clocks, and what an import brings in."""


def test_a_probe_never_waits_and_a_wait_is_logged(place):
    place.run("""
        import logging, queue, logging.handlers, time, rimeid
        records = queue.Queue()
        logging.getLogger("rimeid").addHandler(logging.handlers.QueueHandler(records))
        rimeid.configure(nodes="0-0", claim_timeout="60s")
        holder = rimeid.Generator()
        holder.next_id()
        assert rimeid.status() == rimeid.Status(None, False)
        record = records.get(timeout=30)
        assert record.event == "waiting" and "node" in record.getMessage()
        assert not rimeid.status().ready
        holder.close()
        while not rimeid.status().ready:
            time.sleep(0.01)
        assert rimeid.status().node == rimeid.decode(rimeid.next_id()).node == 0

        rimeid.configure(store="postgres:///a?host=/no/such", claim_timeout="0s")
        while not rimeid.status().error:
            time.sleep(0.01)
    """)


def test_the_first_coroutine_returns_under_a_frozen_clock(place):
    place.run("""
        import asyncio, freezegun, rimeid
        with freezegun.freeze_time("2024-01-01"):
            assert asyncio.run(rimeid.next_id_async()) > 2**53
    """)


def test_each_module_imports_only_its_own_framework(place):
    own = {
        ".django": "django",
        ".sqlalchemy": "sqlalchemy",
        ".pydantic": "pydantic_core",
    }
    every = [*own.values(), "alembic", "fastapi", "rest_framework", "numpy"]
    for module, expected in [("", ""), *own.items()]:
        program = f"import sys, rimeid{module}; print(*sys.modules.keys() & {every})"
        assert place.run(program) == f"{expected}\n"


def test_no_slow_module_is_loaded_for_an_id(place):
    place.run("""
        import sys
        before = set(sys.modules)
        import rimeid
        rimeid.to_text(rimeid.decode(rimeid.next_id()).unix_ms)
        slow = {"dataclasses", "datetime", "enum", "logging", "re", "typing"}
        assert not slow & (sys.modules.keys() - before)
    """)


def test_a_warning_is_shown_before_logging_is_imported(place):
    out = place.run("""
        import io, sys, time, rimeid
        sys.stderr = io.StringIO()
        rimeid.configure(nodes="0-0", claim_timeout="60s")
        holder = rimeid.Generator()
        holder.next_id()
        rimeid.status()
        while "\\n" not in sys.stderr.getvalue():
            time.sleep(0.01)
        assert "logging" not in sys.modules
        print(sys.stderr.getvalue())
    """)
    assert out.startswith("waiting") and "node" in out
