import csv
import gzip
import io
import random
from datetime import datetime

import pytest

from rbsrisea.streams import ReadError, read

pytestmark = pytest.mark.usefixtures("small_blocks")

CLEAN = "size,city,label\n" + "1.5,Zürich,1\n,New York,0\n-20.25,,0\n" * 30
ROWS = [
    ({"size": 1.5, "city": "Zürich"}, 1),
    ({"size": None, "city": "New York"}, 0),
    ({"size": -20.25, "city": None}, 0),
] * 30
SPELLINGS = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("1\n", "1\n\n,,\n"),
    "rows of spaces": CLEAN.replace("1\n", "1\n  \n"),
    "spaces": CLEAN.replace(",", ", "),
    "spaces and quotes": CLEAN.replace("New York", '"New York"').replace(",", ", "),
    "title": "Sales report\n\n" + CLEAN,
    "padded title": "Sales report,,\n" + CLEAN,
    "question marks": CLEAN.replace("\n,", "\n?,").replace(",,", ",?,"),
    "NA": CLEAN.replace("\n,", "\nNA,").replace(",,", ",NA,"),
    "dashes": CLEAN.replace("\n,", "\n-,"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "no last newline": CLEAN[:-1],
    "money": CLEAN.replace("1.5", "$1.50").replace("-20.25", "($20.25)"),
    "labels with a point": CLEAN.replace("1\n", "1.0\n"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_rows_of_the_clean_file(file, spelling):
    assert list(read(file(SPELLINGS[spelling]))) == ROWS


@pytest.mark.parametrize("seed", range(20))
def test_random_tables_come_back(file, seed):
    rng = random.Random(seed)
    words = ["a,b", 'say "hi"', "two\nlines", "x;y", "it's", "<b>x</b>", None]
    rows = [
        ({"n": rng.choice([rng.gauss(0, 1e6), None]), "w": rng.choice(words)}, rng.choice("ab"))
        for _ in range(80)
    ]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=rng.choice(",;\t|"))
    writer.writerows([["n", "w", "y"], *([*x.values(), y] for x, y in rows)])
    assert list(read(file(text.getvalue()))) == rows


@pytest.mark.parametrize("n_before", [20, 3000])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("oops,1", "'oops' in column 'a' is not a number"),
        ("inf,1", "not a finite number"),
        ("1", "expected 2 cells, and found 1"),
        ("1,2,3", "expected 2 cells, and found 3"),
        ('1,"0', "a quote is never closed"),
    ],
)
def test_a_bad_row_is_named_by_its_line(file, n_before, row, cause):
    path = file("a,y\n\n" + "1.5,0\n" * n_before + row + "\n2,1\n")
    with pytest.raises(ReadError, match=rf"data\.csv, line {n_before + 3}: .*{cause}"):
        list(read(path))


def test_a_column_named_in_categories_stays_text(file):
    X, _ = read(file("a,y\n" + "01,0\n" * 300 + "x,1\n"), categories=["A"]).arrays()
    assert X["a"].to_pylist() == ["01"] * 300 + ["x"]


def test_columns_widen_and_fill_late(file):
    X, _ = read(file("a,b,y\n" + "1,,0\n" * 300 + "2.5,late,1\n")).arrays()
    assert X.to_pydict() == {"a": [1] * 300 + [2.5], "b": [None] * 300 + ["late"]}


def test_long_ids_stay_exact(file):
    assert next(iter(read(file("id,y\n9007199254740993,1\n"))))[0]["id"] == 2**53 + 1


def test_an_ambiguous_comma_is_not_guessed(file):
    path = file("a;y\n1,234;0\n5,678;1\n")
    with pytest.raises(ReadError, match="set decimal"):
        read(path)
    assert next(iter(read(path, decimal=",")))[0] == {"a": 1.234}
    assert next(iter(read(path, decimal=".")))[0] == {"a": 1234}


def test_thousands_follow_the_decimal_mark(file):
    X, _ = read(file("a;b;y\n" + "1.234;0,5;0\n1 000;1.000,25;1\n" * 40)).arrays()
    assert X.to_pydict() == {"a": [1234, 1000] * 40, "b": [0.5, 1000.25] * 40}


@pytest.mark.parametrize(
    "text", ["2024-02-13 10:00", "2024-02-13T12:00:00+02:00", "13.02.2024 10:00", "2/13/2024 10:00"]
)
def test_dates(file, text):
    assert list(read(file(f"t,y\n{text},1\n"))) == [({"t": datetime(2024, 2, 13, 10)}, 1)]


def test_an_ambiguous_date_is_not_guessed(file):
    path = file("t,y\n01/02/2024,1\n")
    with pytest.raises(ReadError, match="set date_format"):
        read(path)
    assert list(read(path, date_format="%d/%m/%Y")) == [({"t": datetime(2024, 2, 1)}, 1)]


def test_a_file_without_a_header_loses_no_row(file):
    assert list(read(file("5.1,a\n4.9,b\n"))) == [({"x0": 5.1}, "a"), ({"x0": 4.9}, "b")]
    assert list(read(file("0,1,y\n4,5,b\n"))) == [({"0": 4, "1": 5}, "b")]


def test_other_encodings_are_asked_for(file):
    path = file(CLEAN.encode("cp1252"))
    with pytest.raises(ReadError, match=r"line 2: not utf-8 text.*set encoding"):
        read(path)
    assert list(read(path, encoding="cp1252")) == ROWS
    assert list(read(file(CLEAN.encode("utf-16")), encoding="utf-16")) == ROWS


@pytest.mark.parametrize("code", ["10.0.0.1", "1.2.3", "555-123-4567", "1" * 24])
def test_codes_made_of_digits_are_categories(file, code):
    assert list(read(file("code,y\n" + f"{code},1\n" * 3))) == [({"code": code}, 1)] * 3
