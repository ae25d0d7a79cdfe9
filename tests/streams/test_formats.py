from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rbsrisea.streams import ReadError, read

HEADER = """% a comment
@RELATION test
@attribute 'the size' NUMERIC % in metres
@attribute city {'New York', "O'Hare", '50%', '?'}
@attribute class {no,yes}
@data
"""


@pytest.mark.parametrize(
    ("name", "classes", "n_numbers", "n_categories", "missing"),
    [
        ("iris.arff", {"Iris-setosa": 50, "Iris-versicolor": 50, "Iris-virginica": 50}, 4, 0, 0),
        ("labor.arff", {"good": 37, "bad": 20}, 8, 8, 326),
        ("vote.arff", {"democrat": 267, "republican": 168}, 0, 16, 392),
        ("sick.arff", {"negative": 3541, "sick": 231}, 7, 22, 6064),
        ("keel_yeast1.dat", {"negative": 1055, "positive": 429}, 8, 0, 0),
        ("keel_cleveland.dat", {0: 164, 1: 55, 2: 36, 3: 35, 4: 13}, 13, 0, 6),
        ("heart_scale", {1: 120, -1: 150}, 13, 0, 0),
    ],
)
def test_published_files(data, name, classes, n_numbers, n_categories, missing):
    source = read(data / "formats" / name)
    source.arrays()
    found = source.summary
    assert (found.classes, found.missing) == (classes, missing)
    assert (len(found.numbers), len(found.categories)) == (n_numbers, n_categories)


def test_sparse_elist_equals_its_dense_form(data):
    rows, y = read(data / "formats" / "email_data.arff").arrays()
    dense = pd.read_csv(data / "streams" / "elist.csv.gz")
    assert np.array_equal(y, dense.pop("label"))
    assert [len(row) for row in rows] == dense.sum(axis=1).tolist()


def test_broadleaf_needs_its_target_named(data):
    path = data / "formats" / "broadleaf.csv.gz"
    with pytest.raises(ReadError, match="'daystofix' doesn't look like classes"):
        read(path).arrays()
    X, y = read(path, "containsbug", drop=["hashcode", "daystofix"]).arrays()
    assert (X.shape, y.sum(), X.column_names[-1]) == ((15_010, 15), 2531, "timestamp")


def test_dense_arff(file):
    rows = "1.5,'New York',no\n?, 'O\\'Hare' ,yes, % MOA's comma\n2\t'50%'\t?\n3,'?',no,{1}\n"
    assert list(read(file(HEADER + rows, "a.arff"))) == [
        ({"the size": 1.5, "city": "New York"}, "no"),
        ({"the size": None, "city": "O'Hare"}, "yes"),
        ({"the size": 2, "city": "50%"}, None),
        ({"the size": 3, "city": "?"}, "no"),
    ]


def test_what_a_sparse_row_omits_is_the_first_value(file):
    assert list(read(file(HEADER + "{0 2.5, 1 '50%', 2 yes}\n{}\n{0 ?}", "a.arff"))) == [
        ({"the size": 2.5, "city": "50%"}, "yes"),
        ({"city": "New York"}, "no"),
        ({"the size": None, "city": "New York"}, "no"),
    ]


def test_arff_dates_and_strings(file):
    text = """@relation r\n@attribute a date "dd/MM/yyyy HH:mm"\n@attribute b date
    @attribute s string\n@attribute y {0,1}\n@data\n"01/02/2024 10:30",2024-03-04T05:06:07,12,1"""
    x = {"a": datetime(2024, 2, 1, 10, 30), "b": datetime(2024, 3, 4, 5, 6, 7), "s": "12"}
    assert list(read(file(text, "no_suffix"))) == [(x, 1)]


def test_keel_names_its_target(file):
    text = "@relation r\n@attribute y{a,b}\n@attribute n integer[0,9]\n@outputs y\n@data\nb, <null>"
    assert list(read(file(text, "k.dat"))) == [({"n": None}, "b")]


def test_libsvm(file):
    path = file("# note\n+1 qid:3 1:0.5 7:2 # why\n-1\n", "rows")
    assert list(read(path)) == [({"1": 0.5, "7": 2.0}, 1), ({}, -1)]
    assert list(read(path, drop=["7"], labelled=False)) == [({"1": 0.5}, None), ({}, None)]


def test_json_lines(file):
    text = '{"a": {"b": 1}, "t": "2024-01-02T03:00+01:00", "y": true}\n\n{"new": "x", "a": null}\n'
    source = read(file(text, "events"), "y")
    assert list(source) == [
        ({"a.b": 1, "t": datetime(2024, 1, 2, 2, tzinfo=UTC)}, True),
        ({"new": "x", "a": None}, None),
    ]
    found = source.summary
    assert (found.numbers, found.categories, found.times) == (["a.b"], ["new"], ["t"])


def test_json_strings_that_hold_decimals_or_dates_are_read_as_in_csv(file, small_blocks):
    line = '{"price": "1.50", "day": "13.02.2024", "zip": "007", "city": " Oslo ", "y": "1.0"}\n'
    line = line.replace("Oslo ", "Oslo \\u0000")
    x = {"price": 1.5, "day": datetime(2024, 2, 13), "zip": "007", "city": "Oslo"}
    assert list(read(file(line * 20, "a.jsonl"))) == [(x, "1.0")] * 20
    assert read(file(line, "a.jsonl"), categories="price").summary.numbers == []
    with pytest.raises(ReadError, match="line 21: 'free' in column 'price'"):
        list(read(file(line * 20 + line.replace("1.50", "free"), "a.jsonl")))
    compact = read(file('{"day": "20240213", "y": 0}', "a.jsonl"), date_format="%Y%m%d")
    assert list(compact) == [({"day": x["day"]}, 0)]


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("a.libsvm", "1 10:5\n0 2:3", {"2": [0, 3], "10": [5, 0]}),
        ("a.jsonl", '{"a": 1, "y": 1}\n{"b": 2, "y": 0}', {"a": [1, None], "b": [None, 2]}),
        (
            "a.arff",
            "@attribute a real\n@attribute b real\n@attribute c {0,1,2}\n@attribute y {0,1}\n"
            "@data\n{1 ?, 3 1}\n{2 2}",
            {"a": [0, 0], "b": [None, 0], "c": ["0", "2"]},
        ),
    ],
)
def test_a_table_has_what_the_format_means_by_omission(file, name, text, columns):
    X, y = read(file(text, name)).table()
    assert (list(X.to_pydict().items()), y.tolist()) == (list(columns.items()), [1, 0])


def test_parquet_types(tmp_path):
    columns = {"d": [Decimal("1.5")], "s": [{"n": 2}], "tags": [[1]]}
    pq.write_table(pa.table(columns | {"y": pa.array(["a"]).dictionary_encode()}), tmp_path / "p")
    with pytest.raises(ReadError, match="'tags' holds list"):
        read(tmp_path / "p")
    assert list(read(tmp_path / "p", drop="tags")) == [({"d": 1.5, "s.n": 2}, "a")]


def test_the_index_of_a_frame_is_not_the_target(tmp_path):
    frame = pd.DataFrame({"a": [1.0, 2.0], "y": [0, 1]}, index=["p", "q"])
    frame.to_parquet(tmp_path / "t.parquet")
    assert list(read(tmp_path / "t.parquet")) == [({"a": 1.0}, 0), ({"a": 2.0}, 1)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.arff", HEADER + "1,Paris,no", "line 7: 'Paris' is not a declared value"),
        ("a.arff", HEADER + "big,?,no", "line 7: 'big' in column 'the size'"),
        ("a.arff", HEADER + "1,no", "line 7: expected 3 cells"),
        ("a.arff", HEADER + "{3 1}", "line 7: the index 3"),
        ("a.arff", HEADER + "{0 1, 2", "line 7: a sparse row"),
        ("a.arff", HEADER + "1,?,no,{5}", "line 7: rows with weights"),
        ("a.arff", "@relation r\n@attribute bag relational", "line 2: the type"),
        ("a.arff", "@relation r\n@attribute a real", "no @data"),
        ("a.libsvm", "1 1:2\n\n0 2:x", "line 3: '0 2:x'"),
        ("a.jsonl", '{"a": 1, "y": 0}\n{"a": 1, "y', "line 2: not a line of JSON"),
        ("a.jsonl", '{"a": 1, "y": 0}\n{"a": "x", "y": 0}', "line 2: 'x' under 'a'"),
        ("a.jsonl", '{"a": [1], "y": 0}', "line 1: 'a' holds a list"),
        ("a.jsonl", '{"a": 1, "y": 0}\n{"y": 0, "a": 1}', "target must be named"),
        ("a.json", '{"a": 1, "y": 0}\n2', "line 2: each line must be one JSON object"),
        ("a.json", '[{"a": 1, "y": 0},\n[2]]', "line 2: not an array of JSON objects"),
        ("a.json", '[{"a": 1, "y": 0},\n{"a": 1,\n', "line 2: the array is never closed"),
    ],
)
def test_faults_name_file_line_and_cause(file, name, text, message):
    with pytest.raises(ReadError, match=f"{name}.*{message}"):
        list(read(file(text, name)))


@pytest.mark.parametrize("outputs", ["", "@outputs y\n"])
def test_keels_features_are_its_inputs(file, outputs):
    names = "".join(f"@attribute {name} integer\n" for name in ("id", "a", "b", "y"))
    text = f"@relation r\n{names}@inputs a, b\n{outputs}@data\n7,1,2,0"
    assert list(read(file(text, "k.dat"))) == [({"a": 1, "b": 2}, 0)]


@pytest.mark.parametrize(
    ("pattern", "text", "microsecond"),
    [
        ("yyyy-MM-dd HH:mm:ss.S", "2024-07-01 10:00:00.5", 5_000),
        ("yyyy-MM-dd HH:mm:ss.SSS", "2024-07-01 10:00:00.250", 250_000),
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Mon Jul 01 03:00:00 PDT 2024", 0),
        ("yyyy-MM-dd HH:mm z", "2024-07-01 12:00 GMT+02:00", 0),
        ("yyyy-MM-dd HH:mm zzz", "2024-07-01 10:00 UTC", 0),
        ("yyyy-MM-dd'T'HH:mm:ssXXX", "2024-07-01T10:00:00Z", 0),
    ],
)
def test_java_date_patterns(file, pattern, text, microsecond):
    path = file(f'@attribute t date "{pattern}"\n@attribute y real\n@data\n"{text}",1', "a.arff")
    zone = UTC if pattern[-1] != "S" else None
    assert list(read(path)) == [({"t": datetime(2024, 7, 1, 10, 0, 0, microsecond, zone)}, 1)]
