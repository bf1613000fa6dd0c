"""Generators, segments, settings and bad input, in one process."""

import copy
import logging
import pickle
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from conftest import eventually

import rimeid

TWEET = 1050118621198921728
UTC = timezone.utc


def test_it_leases_at_the_first_id_and_releases_at_exit(place):
    place.run("""
        import atexit, os
        atexit.register(lambda: rimeid.next_id())
        import rimeid
        assert len(os.listdir("/proc/self/task")) == 1 and not os.path.exists("state")
        assert rimeid.next_id() < rimeid.next_id()
        assert os.path.exists("state")
    """)
    assert place.leases() == [True]


def test_keywords_win_over_configure_which_wins_over_the_variables(place):
    place.env["RIMEID_STORE"] = f"file:{place.path}/from-variable"
    place.env["RIMEID_EPOCH"] = "2024-01-01"
    place.run("""
        import os, pathlib, time, rimeid
        def is_new(id, **how):
            return abs(rimeid.decode(id, **how).unix_ms / 1000 - time.time()) < 60
        first = rimeid.next_id()
        assert is_new(first) and not is_new(first, epoch="2020-01-01")
        rooms = rimeid.Generator(layout="js", namespace="rooms")
        assert is_new(rooms.next_id(), layout="js", epoch="2020-01-01")
        assert not os.path.exists("state")

        rimeid.configure(store=pathlib.Path("configured").absolute(), layout="twitter")
        assert is_new(rimeid.next_id()) and is_new(rimeid.next_id(), layout="twitter")
        assert rimeid.Segment("a", create=5).next_id() == 5
        assert os.path.exists("configured/ns-_segments")
    """)
    assert place.leases() == [True] * 3


def test_threads_share_one_lease_and_outrun_its_ticks_without_a_repeat(tmp_path):
    def work(_):
        mine = [ids.next_id() for _ in range(2000)] + ids.next_ids(2000)
        assert mine == sorted(mine)
        return mine

    with rimeid.Generator(store=tmp_path, layout="js") as ids:
        made = [id for part in ThreadPoolExecutor(8).map(work, range(8)) for id in part]
    assert len(set(made)) == 32_000
    assert len({rimeid.decode(id, "js").node for id in made[::100]}) == 1
    with pytest.raises(rimeid.Error, match="closed"):
        ids.next_id()


def test_importing_does_not_bring_the_gil_back():
    is_free_threaded = "free-threading" in sys.version
    assert getattr(sys, "_is_gil_enabled", lambda: True)() != is_free_threaded


def test_a_generator_that_is_dropped_releases_its_node(place):
    rimeid.Generator(store=place.path).next_id()
    eventually("the release", lambda: place.leases() == [True])


def test_a_segment_counts_on_across_ranges_and_processes(tmp_path):
    with pytest.raises(rimeid.ConfigError, match="no segment key"):
        rimeid.Segment("orders", store=tmp_path).next_id()
    orders = rimeid.Segment("orders", store=tmp_path, create=7, max_step=10)
    assert [orders.next_id(), *orders.next_ids(99)] == list(range(7, 107))
    assert rimeid.Segment("orders", store=tmp_path).next_id() >= 107
    assert orders.next_ids(0) == []


def test_bounds_hold_exactly_the_ids_of_the_span():
    made = rimeid.decode(str(TWEET), "twitter").time.astimezone(
        timezone(timedelta(hours=8))
    )
    ms = timedelta(milliseconds=1)
    first, last = rimeid.bounds(made, made + ms, "twitter")
    assert (first, last) == (TWEET >> 22 << 22, TWEET | (1 << 22) - 1)
    assert rimeid.bounds(made - ms, made, "twitter")[1] == first - 1


def test_each_text_form_is_written_and_read():
    how = {"layout": "twitter", "tz": timezone(timedelta(hours=8))}
    for form in ["decimal", "base32", "base62", "hex", "dated"]:
        assert (
            rimeid.from_text(rimeid.to_text(TWEET, form, **how), form, **how) == TWEET
        )
    assert rimeid.to_text(TWEET, "hex") == f"{TWEET:016x}"
    assert rimeid.to_text(TWEET, "dated", **how).startswith("20181011041924211")


NOW = datetime.now(UTC)
IDLE = rimeid.Generator()
BAD = [
    (TypeError, lambda: rimeid.decode(1.5e18)),
    (TypeError, lambda: rimeid.decode(True)),
    (TypeError, lambda: rimeid.decode(None)),
    (TypeError, lambda: IDLE.next_ids(2.0)),
    (TypeError, lambda: IDLE.next_ids(True)),
    (TypeError, lambda: rimeid.to_text("1")),
    (TypeError, lambda: rimeid.from_text(1)),
    (TypeError, lambda: rimeid.bounds(NOW.date(), NOW)),
    (TypeError, lambda: rimeid.Generator(horizon=1.5)),
    (TypeError, lambda: rimeid.Generator(nodes=range(0, 9, 2))),
    (TypeError, lambda: rimeid.Segment(5)),
    (TypeError, lambda: rimeid.Segment("a", create=1.0)),
    (TypeError, lambda: pickle.dumps(IDLE)),
    (TypeError, lambda: copy.deepcopy(IDLE)),
    (rimeid.InputError, lambda: rimeid.decode(-1)),
    (rimeid.InputError, lambda: rimeid.decode(2**64)),
    (rimeid.InputError, lambda: rimeid.decode(2**63)),
    (rimeid.InputError, lambda: rimeid.decode("1e18")),
    (rimeid.InputError, lambda: rimeid.decode(2**64 - 1, "mastodon").time),
    (rimeid.InputError, lambda: IDLE.next_ids(-1)),
    (rimeid.InputError, lambda: IDLE.next_ids(10**30)),
    (rimeid.InputError, lambda: rimeid.to_text(1, "octal")),
    (rimeid.InputError, lambda: rimeid.from_text("é" * 8, "hex")),
    (rimeid.InputError, lambda: rimeid.bounds(datetime(2024, 1, 1), NOW)),
    (rimeid.InputError, lambda: rimeid.bounds(NOW, NOW)),
    (rimeid.InputError, lambda: rimeid.bounds(NOW.replace(1999, 1, 1), NOW)),
    (rimeid.InputError, lambda: rimeid.bounds(NOW, datetime.max.replace(tzinfo=UTC))),
    (rimeid.ConfigError, lambda: rimeid.bounds(NOW - timedelta(1), NOW, "clustered")),
    (rimeid.ConfigError, lambda: rimeid.Generator(layuot="js")),
    (rimeid.ConfigError, lambda: rimeid.Generator(layout="twiter")),
    (rimeid.ConfigError, lambda: rimeid.Generator(horizon=60)),
    (rimeid.ConfigError, lambda: rimeid.Generator(store=None)),
    (rimeid.ConfigError, lambda: rimeid.Generator(store="")),
    (rimeid.ConfigError, lambda: rimeid.Generator(node=-1).next_id()),
    (rimeid.ConfigError, lambda: rimeid.Generator(node=True).next_id()),
    (rimeid.ConfigError, lambda: rimeid.Generator(node=1024).next_id()),
    (rimeid.ConfigError, lambda: rimeid.Generator(nodes=range(4)).next_id()),
    (rimeid.ConfigError, lambda: rimeid.Segment("a", layout="js")),
]


@pytest.mark.parametrize(("error", "call"), BAD)
def test_bad_input_gets_a_clear_exception(error, call):
    with pytest.raises(error, match=r"\w+ \w+ \w+"):
        call()


@pytest.mark.parametrize("scheme", ["postgres", "mysql", "redis"])
def test_a_store_that_is_down_shows_no_password(scheme, caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"{scheme}://app:s3cret@127.0.0.1:{closed.getsockname()[1]}/1"
        ids = rimeid.Generator(store=url, claim_timeout="3s")
        with pytest.raises(rimeid.UnavailableError, match="127.0.0.1") as down:
            ids.next_id()
    with pytest.raises(rimeid.ConfigError) as misplaced:
        rimeid.Generator(namespace=url)
    assert [record.event for record in caplog.records] == ["waiting"]
    assert "s3cret" not in f"{down.value!r} {misplaced.value!r} {ids!r} {caplog.text}"
    assert type(pickle.loads(pickle.dumps(down.value))) is rimeid.UnavailableError


def test_events_go_to_logging(tmp_path, caplog):
    caplog.set_level(logging.INFO, "rimeid")
    with rimeid.Generator(store=tmp_path) as ids:
        node = ids.status().node
    (record,) = caplog.records
    assert (record.event, record.message) == ("claimed", f"claimed node {node}")
    assert record.thread != threading.get_ident()
