"""Reading IDs, which is native and keeps the layout between calls."""

import copy
import pickle

import pytest

import rimeid

TWEET = 1050118621198921728


def test_the_layout_follows_each_change_of_the_settings(place):
    place.run(f"""
        import os, rimeid
        from unittest import mock
        def check(unix_ms):
            for _ in range(2):
                assert rimeid.unix_ms({TWEET}) == unix_ms
                assert rimeid.decode({TWEET}).unix_ms == unix_ms
        since = {TWEET} >> 22
        default, twitter, later = 1577836800000, 1288834974657, 1704067200000
        check(default + since)
        os.environ["RIMEID_LAYOUT"] = "twitter"
        check(twitter + since)
        with mock.patch.dict(os.environ, clear=True):
            check(default + since)
        check(twitter + since)
        del os.environ["RIMEID_LAYOUT"]
        check(default + since)

        assert rimeid.unix_ms({TWEET}, "default") == default + since
        rimeid.configure(epoch="2024-01-01")
        check(later + since)
        assert rimeid.unix_ms({TWEET}, "default") == later + since
        rimeid.configure(epoch=None)
        check(default + since)
    """)


def test_a_variable_that_is_set_after_the_first_id_waits_for_configure(place):
    place.run("""
        import os, time, rimeid
        def is_new(id):
            return abs(rimeid.unix_ms(id) / 1000 - time.time()) < 60
        first = rimeid.next_id()
        os.environ["RIMEID_LAYOUT"] = "twitter"
        assert is_new(first) and is_new(rimeid.next_id())
        rimeid.configure(store="file:~/other")
        assert not is_new(first) and is_new(rimeid.next_id())
    """)


def test_a_configure_during_the_first_read_is_not_lost(place):
    place.run(f"""
        import rimeid
        parse = rimeid._ids._parse
        def parse_and_be_overtaken(layers):
            rimeid._ids._parse = parse
            rimeid.configure(layout="twitter")
            return parse(layers)
        rimeid._ids._parse = parse_and_be_overtaken
        assert rimeid.unix_ms({TWEET}) != 1539202764211
        assert rimeid.unix_ms({TWEET}) == 1539202764211
    """)


@pytest.mark.parametrize(
    "layout",
    ["twitter", "mastodon", "sonyflake", "time:41,node:10,seq:12,epoch=1970-01-19"],
)
def test_parts_can_be_compared_copied_and_pickled(layout):
    parts = rimeid.decode(TWEET, layout)
    assert parts == pickle.loads(pickle.dumps(parts, 0)) == copy.deepcopy(parts)
    assert parts != rimeid.decode(TWEET + 1, layout) and parts != TWEET


def test_parts_show_their_values_and_cannot_be_changed():
    parts = rimeid.decode(TWEET, "twitter")
    values = "unix_ms=1539202764211, node=347, seq=0"
    assert repr(parts) == f"Parts({values}, fields={{'datacenter': 10, 'worker': 27}})"
    with pytest.raises(AttributeError):
        parts.unix_ms = 0


@pytest.mark.parametrize("number", [0, 2**63 - 1, 2**63, 2**64 - 1])
def test_every_64_bit_number_has_its_text(number):
    assert rimeid.to_text(number) == str(number)
    assert rimeid.from_text(rimeid.to_text(number, "base62"), "base62") == number
