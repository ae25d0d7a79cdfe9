"""Offsets, months and absent times."""

import json
from datetime import datetime

import pytest

from rbsrisea.streams import ReadError, read, write

pytestmark = pytest.mark.usefixtures("small_blocks")

ZONED = ["2024-02-13T23:30:00-08:00", "2024-02-14T01:00:00+05:30", None] * 20


def csv_of(times):
    return "t,y\n" + "".join(f"{time or ''},1\n" for time in times)


def jsonl_of(times):
    return "".join(json.dumps({"t": time, "y": 1}) + "\n" for time in times)


def spelled(times):
    """Equal instants compare equal, so offsets are compared as text."""
    times = (datetime.fromisoformat(t) if isinstance(t, str) else t for t in times)
    return [time and time.isoformat() for time in times]


@pytest.mark.parametrize(("name", "make"), [("a.csv", csv_of), ("a.jsonl", jsonl_of)])
@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S %z", "%d.%m.%Y %H:%M%z"]
)
def test_each_time_keeps_its_offset(file, name, make, pattern):
    texts = [time and datetime.fromisoformat(time).strftime(pattern) for time in ZONED]
    source = read(file(make(texts), name))
    assert [x["t"] and x["t"].isoformat() for x, _ in source] == ZONED
    assert spelled(source.table()[0]["t"].to_pylist()) == ZONED
    assert source.summary.times == ["t"]


def test_offsets_that_start_late_are_kept(file):
    X, _ = read(file(csv_of(["2024-01-01T10:00:00Z"] * 50 + ZONED))).arrays()
    times = spelled(X["t"].to_pylist())
    assert (times[0], times[50:]) == ("2024-01-01T10:00:00", ZONED)


def test_a_bad_time_among_offsets_is_named(file):
    with pytest.raises(ReadError, match=r"line 62: '2024-02-31T10:00.* set date_format"):
        list(read(file(csv_of([*ZONED, "2024-02-31T10:00+01:00"]))))


@pytest.mark.parametrize(("name", "make"), [("a.csv", csv_of), ("a.jsonl", jsonl_of)])
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_offsets_are_written(file, tmp_path, name, make, suffix):
    write(read(file(make(ZONED), name)).batches(), path := tmp_path / f"out.{suffix}")
    assert spelled(x["t"] for x, _ in read(path, types={"t": "time"})) == ZONED


@pytest.mark.parametrize(("name", "make"), [("a.csv", csv_of), ("a.jsonl", jsonl_of)])
def test_a_month_is_its_first_day(file, name, make):
    path = file(make(["2018-01", "2018-12"] * 40), name)
    assert [x["t"] for x, _ in read(path)] == [datetime(2018, 1, 1), datetime(2018, 12, 1)] * 40
    assert read(path, categories="t").summary.categories == ["t"]


@pytest.mark.parametrize("codes", [["2011-12", "2012-13", "2013-14"], ["4711-01", "4711-02"]])
def test_seasons_and_codes_are_no_months(file, codes):
    assert [x["t"] for x, _ in read(file(csv_of(codes)))] == codes


@pytest.mark.parametrize("gap", [{}, {"t": None}, {"t": ""}])
def test_a_few_json_rows_may_lack_the_time_and_the_first_too(file, gap):
    rows = [{"a": 1, **time, "y": 0} for time in [gap, *[{"t": "2024-01-13"}] * 9] * 5]
    source = read(file("\n".join(map(json.dumps, rows)), "a.jsonl"))
    assert [x.get("t") for x, _ in source] == [None, *[datetime(2024, 1, 13)] * 9] * 5
    assert (source.column("T"), source.summary.times) == ("t", ["t"])
