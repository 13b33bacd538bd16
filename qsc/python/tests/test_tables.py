"""What goes into a replay, and what comes out."""

import datetime
import decimal
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import qstream

NAMES = ["double", "single", "short", "int", "long", "flag", "note"]


def random_table(seed, rows):
    """With any bits in its numbers, the ends of each range, and NULLs."""
    rng = np.random.default_rng(seed)

    def numbers(kind, *ends):
        values = np.frombuffer(rng.bytes(rows * np.dtype(kind).itemsize), kind).copy()
        values[: len(ends)] = ends
        is_null = (rng.random(rows) < 0.1) & (np.arange(rows) >= len(ends))
        return pa.array(values, mask=is_null | np.isnan(values))

    words = ["a", " a b ", "=1+1", 'x,"y"\n', "ünï°", "12345678", "nan", None]
    return pa.table(
        {
            "t": np.arange(rows) / 1000,
            "double": numbers("f8", -0.0, np.inf, -np.inf, 5e-324, 1.7976931348623157e308),
            "single": numbers("f4", -0.0, np.inf, 1e-45, 3.4028235e38),
            "short": numbers("i2", -(2**15), 2**15 - 1),
            "int": numbers("i4", -(2**31), 2**31 - 1),
            "long": numbers("i8", -(2**63), 2**63 - 1),
            "flag": pa.array(rng.random(rows) < 0.5, mask=rng.random(rows) < 0.1),
            "note": pa.array(words).take(rng.integers(len(words), size=rows)),
        }
    )


def bits(column):
    column = column.combine_chunks()
    as_integers = {pa.float64(): pa.int64(), pa.float32(): pa.int32()}
    return column.view(as_integers.get(column.type, column.type))


def typed(**columns):
    """A table for the source `typed`, whose other columns are NULL."""
    rows = len(next(iter(columns.values())))
    return {"t": range(rows)} | {name: [None] * rows for name in NAMES} | columns


LIBRARIES = {
    "arrow": lambda table: table,
    "chunks": lambda table: pa.concat_tables([table[:7], table[7:7], table[7:20_000], table[20_000:]]),
    "stream": lambda table: table.to_reader(999),
    "pandas": lambda table: table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype).set_index("t"),
    "categories": lambda table: table.to_pandas(integer_object_nulls=True, strings_to_categorical=True),
    "polars": pl.DataFrame,
    "lazy": lambda table: pl.LazyFrame(table).with_columns(pl.col("note").cast(pl.Categorical)),
    "lists": pa.Table.to_pydict,
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.filterwarnings("ignore:.*infinite")
def test_every_value_comes_back_to_the_bit(replay, library):
    given = random_table(seed=len(library), rows=40_000)
    got = replay(typed=LIBRARIES[library](given))["typed"]
    got.validate(full=True)
    assert got.column_names == ["time", *NAMES]
    assert got.schema.types == given.schema.types
    for theirs, ours in zip(given.columns, got.columns, strict=True):
        assert bits(ours).equals(bits(theirs))


def test_units_are_metadata(replay):
    schema = replay()["typed"].schema
    assert schema.field("double").metadata == {b"unit": "µm/s²".encode()}
    assert schema.field("time").metadata == {b"unit": b"s"}
    assert schema.field("int").metadata is None


def test_a_table_gives_what_its_file_does(replay, tmp_path):
    text = """t,Double,single,short,int,long,flag,note,other
        1700000000.1,0.1,0.1,1,,3,yes,007,[]
        1700000000.2,-999.9,16777217,OVER,5.0,-4,off,12,[]
        1700000000.333333,OVER,,2,6,5,,,[]"""
    (tmp_path / "log.csv").write_text(text)
    wanted = replay(typed=tmp_path / "log.csv")["typed"]
    assert wanted["double"].to_pylist() == [0.1, None, None]
    for types in [{"note": str}, str]:
        frame = pd.read_csv(io.StringIO(text), dtype=types)
        assert replay(typed=frame)["typed"].equals(wanted)
        exact = replay(typed=frame, exact_time=True)["typed"]["time"].cast(pa.int64())
        assert exact.to_pylist() == [1700000000_100000000, 1700000000_200000000, 1700000000_333333000]


@pytest.mark.parametrize(
    ("name", "given", "wanted"),
    [
        ("double", np.array([-999.9, 0.5], "f4"), [None, 0.5]),
        ("double", np.array([1.5, 2], ">f8"), [1.5, 2]),
        ("double", np.array([1.5, 2], "f2"), [1.5, 2]),
        ("double", np.ma.array([1.0, 2.0], mask=[True, False]), [None, 2]),
        ("double", np.array([2**64 - 1, 1], "u8"), [2.0**64, 1]),
        ("double", [decimal.Decimal("0.3"), decimal.Decimal("12345.678")], [0.3, 12345.678]),
        ("single", [2**60 + 2**36 + 1], [2.0**60 + 2.0**37]),
        ("short", np.array([255, 0], "u1"), [255, 0]),
        ("long", [np.nan, -3.0], [None, -3]),
        ("flag", [0, 1], [False, True]),
        ("note", [7, None], ["7", None]),
        ("note", np.array([7.0, np.nan]), ["7", None]),
        ("note", np.array([b"ab", b""]), ["ab", None]),
        ("note", np.array(["é", "ab"]), ["é", "ab"]),
    ],
)
def test_a_value_of_another_type_is_converted(replay, name, given, wanted):
    assert replay(typed=typed(**{name: given}))["typed"][name].to_pylist() == wanted


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"short": [1, 2, 3, 70000]},
            'table for `typed`: row 3: `70000` in the column `short`.*type = "i32"',
        ),
        ({"int": [0.5]}, "row 0: `0.5` in the column `int` is not a whole number"),
        ({"long": [2.0**63]}, "row 0: .* is not a whole number"),
        ({"single": [1.0, 1e39]}, 'row 1: .*type = "f64"'),
        ({"flag": [2]}, "is not true or false"),
        ({"note": ["ünïcödé"]}, r'type = "text\(16\)"'),
        ({"note": ["a\0b"]}, "zero byte"),
        ({"double": ["1", "many"]}, "row 1: `many`"),
        ({"t": [0, 1, None]}, "row 2: NULL in the time"),
        ({"t": [0, 1e300]}, "row 1: .*too large"),
        ({"double": [[1]]}, "the column `double` of the table for `typed` .* type list"),
        ({"double": [1, "a"]}, "the column `double` of the table for `typed` cannot be read"),
        ({"double": [1], "int": [1, 2]}, "columns of 1 and of 2 rows"),
    ],
)
def test_a_value_that_does_not_fit_is_named(replay, columns, message):
    with pytest.raises(qstream.ReplayError, match=message):
        replay(typed=typed(**columns))


def test_columns_are_found_by_header_or_by_name_and_others_are_ignored(replay):
    for heading in ["Force (N)", "force(n)", "force"]:
        frame = pd.DataFrame({"other": [1, "a"], heading: [2, 3], "millis": [0, 10]})
        assert replay(logger=frame)["logger"].to_pydict() == {"time": [0, 0.01], "force": [1, 1.5]}
    with pytest.raises(qstream.ReplayError, match=r"no column `Force \(N\)`; it has `millis`, `f`"):
        replay(logger={"millis": [0], "f": [1]})
    with pytest.raises(qstream.ReplayError, match="no column `millis` for its time"):
        replay(logger=pd.DataFrame({"force": [1]}))
    with pytest.raises(qstream.ReplayError, match="several columns `force`"):
        replay(logger=pd.DataFrame([[0, 1, 2]], columns=["millis", "force", "force"]))


def test_positions_count_only_where_they_are_known(replay):
    rows, wanted = [[1, 2, 0], [3, 4, 0]], {"time": [0, 0.25], "a": [2, 4], "b": [1, 3]}
    headed = pd.DataFrame(rows, columns=["p", "q", "r"])
    for table in [np.array(rows), pd.DataFrame(rows).set_index(0), headed, {"a": [2, 4], "b": [1, 3]}]:
        assert replay(counted=table)["counted"].to_pydict() == wanted
    for table in [headed.set_index("p"), headed.rename(columns={"p": "a"})]:
        with pytest.raises(qstream.ReplayError, match="Name its columns"):
            replay(counted=table)


def test_a_measurement_file_stands_in_for_a_link(replay):
    pq.write_table(pa.table({"time": [0, 0.5, 0.25], "x": [0.1, None, 3]}), "log.parquet")
    with pytest.raises(
        qstream.LossError, match=r"^log\.parquet: 1 late tuple dropped, the first at row 2"
    ) as raised:
        replay(link="log.parquet")
    assert raised.value.results["scaled"]["y"].to_pylist() == [0.1, None]
    pq.write_table(pa.table({"other": [1.0]}), "log.parquet")
    with pytest.raises(qstream.ReplayError, match=r"^log\.parquet: .*`x`"):
        replay(link="log.parquet")


def test_numpy_arrays(replay):
    wanted = {"time": [0, 0.01], "force": [1, 1.5]}
    records = np.array([(2, 0), (3, 10)], [("force", "i2"), ("millis", "u4")])
    for array in [np.array([[0, 2], [10, 3]]), records]:
        assert replay(logger=array)["logger"].to_pydict() == wanted
    assert replay(link=np.array([5.0, 6.0]))["scaled"]["y"].to_pylist() == [5, 6]
    assert replay(sound=np.array([[0, 0.5], [0, -1]]))["sound"]["right"].to_pylist() == [0.5, -1]
    with pytest.raises(qstream.ReplayError, match="takes 2: `millis`, `force`"):
        replay(logger=np.zeros((2, 3)))
    with pytest.raises(qstream.ReplayError, match="within ±1"):
        replay(sound=np.array([[0, 32767]], "i2"))
    with pytest.raises(TypeError, match="of the type list"):
        replay(link=[1, 2])


def test_a_hole_is_a_gap_and_a_counter_wraps(replay):
    got = replay(logger={"millis": [65520, 65530, 4, 54], "force": [2, 4, 6, 8]})["logger"]
    assert got.to_pydict() == {"time": [65.52, 65.53, 65.54, 65.55, 65.59], "force": [1, 2, 3, None, 4]}


def test_date_times_in_any_form(replay):
    # Clocks go back in that night.
    instants = pd.date_range("2024-10-27 00:00", periods=5, freq="30min", tz="UTC") + pd.Timedelta(1, "ns")
    local, level = instants.tz_convert("Europe/Berlin"), range(5)
    naive = local.tz_localize(None)
    text = {"Date": naive.strftime("%d.%m.%Y"), "Time": naive.strftime("%H:%M:%S.000000001"), "level": level}
    for table in [pd.DataFrame({"level": level}, index) for index in [instants, local, naive]]:
        got = replay(dated=table)["dated"]
        assert got["time"].type == pa.timestamp("ns", "UTC")
        assert got["time"].to_pylist() == list(instants)
    with pytest.warns(qstream.ReplayWarning, match="day first"):
        assert replay(dated=text | {"Date": ["01.02.2024"] * 5, "Time": ["10:00"] * 5})
    assert replay(dated=text)["dated"]["time"].to_pylist() == list(instants)
    apart = pl.DataFrame({"Date": [datetime.date(2024, 7, 1)], "Time": [datetime.time(12)], "level": [1]})
    assert replay(dated=apart)["dated"]["time"].to_pylist() == [pd.Timestamp("2024-07-01T10:00Z")]
    with pytest.raises(qstream.ReplayError, match="repeated_hour"):
        replay(dated=pd.DataFrame({"level": 1.0}, naive[:2]))
    with pytest.raises(qstream.ReplayError, match="it has durations"):
        replay(dated=pd.DataFrame({"level": 1.0}, instants - instants[0]))


def test_results_have_the_kind_of_time_that_was_given(replay):
    instants = pd.date_range("2024-01-01", periods=3, freq="10ms", tz="UTC")
    for name, column, sink in [("logger", "force", "logger"), ("link", "x", "scaled")]:
        got = replay(**{name: pd.Series([1, 2, 3], instants, name=column)})[sink]
        assert got["time"].to_pylist() == list(instants)
        got = replay(**{name: pd.Series([1, 2, 3], instants - instants[0], name=column)})[sink]
        assert got["time"].to_pylist() == [0, 0.01, 0.02]
    assert replay(link={"x": [1, 2]})["scaled"]["time"].to_pylist() == [0, 0.1]
    assert replay(link=pd.Series([1, 2], [0.5, 0.75]))["scaled"]["time"].to_pylist() == [0.5, 0.75]
    with pytest.raises(qstream.ReplayError, match="no column `millis`"):
        replay(logger=pd.Series([1, 2], [0.5, 0.75], name="force"))
    single = {"time": np.array([0.1, 0.7], "f4"), "x": [1, 2]}
    assert replay(link=single)["scaled"]["time"].to_pylist() == [0.1, 0.7]
    with pytest.warns(qstream.ReplayWarning, match="index of the table for `counted` is not read"):
        replay(counted=pd.DataFrame({"a": 1, "b": 2}, instants))


def test_a_time_that_a_float_cannot_hold_is_not_rounded_silently(replay):
    table = typed(t=np.array([1_700_000_000_123_456_789], "m8[ns]"))
    with pytest.warns(qstream.ReplayWarning, match="exact_time=True"):
        assert replay(typed=table)["typed"]["time"].to_pylist() == [1700000000.123456789]
    exact = replay(typed=table, exact_time=True)["typed"]["time"]
    assert pc.all(pc.equal(exact, pa.array(table["t"]))).as_py()
