"""Filling arrays, and reading the times of columns."""

import array
import ctypes

import numpy
import pandas
import polars
import pyarrow
import pytest

import rimeid

IDS, TIMES = [1050118621198921728, 1212092628029698048], [1539202764211, 1577820376771]
COLUMNS = [
    list,
    polars.Series,
    pyarrow.array,
    lambda ids: pyarrow.chunked_array([ids[:1], ids[1:]], "int64"),
    lambda ids: pandas.Series(ids, dtype="Int64"),
    lambda ids: pandas.Series(ids, dtype="int64[pyarrow]"),
]


@pytest.mark.parametrize("column", [*COLUMNS, numpy.array, pandas.Series])
def test_a_column_gives_the_times_of_its_ids(column):
    assert rimeid.unix_ms(column(IDS), "twitter").tolist() == TIMES


@pytest.mark.parametrize("layout", ["default", "js", "sonyflake", "clustered"])
def test_a_column_agrees_with_decode(tmp_path, layout):
    with rimeid.Generator(store=tmp_path, layout=layout) as generator:
        ids = generator.fill(numpy.zeros((3, 100), "uint64"))
    assert len(numpy.unique(ids)) == 300
    times = [rimeid.decode(it, layout).unix_ms for it in ids.flat]
    assert list(rimeid.unix_ms(ids, layout).flat) == times
    assert (
        rimeid.unix_ms(ids[0, 0], layout)
        == rimeid.unix_ms(str(ids[0, 0]), layout)
        == times[0]
    )


@pytest.mark.parametrize("column", COLUMNS)
def test_nulls_are_named(column):
    with pytest.raises(rimeid.InputError, match="nulls"):
        rimeid.unix_ms(column([IDS[0], None]), "twitter")


@pytest.mark.parametrize(
    ("ids", "why"),
    [
        (pandas.Series([IDS[0], None]), "floats"),
        (polars.Series([1e18]), "floats"),
        (1e18, "float"),
        (["1"], "integers"),
        ([IDS[0], -1], "from 0"),
        ([IDS[0], 70_001], "counter's value"),
        (70_001, "counter's value"),
    ],
)
def test_what_has_no_time_is_refused(ids, why):
    with pytest.raises((TypeError, rimeid.InputError), match=why):
        rimeid.unix_ms(ids, "twitter")


def test_any_buffer_of_64_bit_integers_is_filled(tmp_path):
    with rimeid.Generator(store=tmp_path) as generator:
        small = generator.fill(array.array("q", [0, 0]))
        large = generator.fill(numpy.zeros(1_000_001, "int64"))
        assert 0 < small[0] < small[1] < large[0] and (numpy.diff(large) > 0).all()
        assert list(generator.fill((ctypes.c_uint64 * 2)()))[1] > large[-1]
        for bad, why in [
            (numpy.zeros(2), "floats"),
            (numpy.zeros(2, "int32"), "64-bit"),
            (numpy.zeros(2, ">i8"), "64-bit"),
            (large[::2], "gaps"),
            (polars.Series([1]), "numpy.empty"),
        ]:
            with pytest.raises(TypeError, match=why):
                generator.fill(bad)
