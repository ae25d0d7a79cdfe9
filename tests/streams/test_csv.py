import csv
import gzip
import io
import random
from datetime import datetime, time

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
    "some trailing delimiters": CLEAN.replace("1\n", "1,,\n"),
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
    "text", ["2024-02-13 10:00", "2024-02-13T10:00:00Z", "13.02.2024 10:00", "2/13/2024 10:00"]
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


@pytest.mark.parametrize(
    "code", ["10.0.0.1", "1.2.3", "555-123-4567", "1.2.10", "20-45-77", "1" * 24]
)
def test_codes_made_of_digits_are_categories(file, code):
    assert list(read(file("code,y\n" + f"{code},1\n" * 3))) == [({"code": code}, 1)] * 3


@pytest.mark.parametrize("word", ["na", "Na", "n.a.", "nil", "NONE", "########", "#NAME?", "---"])
def test_words_for_a_gap_among_numbers_are_missing(file, word):
    X, _ = read(file("a,y\n" + f"{word},0\n1.5,1\n" * 100)).arrays()
    assert X["a"].to_pylist() == [None, 1.5] * 100


def test_a_common_word_does_not_turn_measurements_into_categories(file, monkeypatch):
    monkeypatch.undo()
    path = file("a,y\n" + "".join(f"{n}.5,0\nunknown,1\n" for n in range(50)))
    with pytest.raises(ReadError, match=r"line 3: 'unknown'.*name it in missing"):
        read(path)
    assert read(path, missing=["unknown"]).summary.numbers == ["a"]


@pytest.mark.parametrize("name", ["a.tsv", "a.txt"])
@pytest.mark.parametrize("n_before", [0, 200])
@pytest.mark.parametrize(
    "notes",
    [
        ['"open', "b", "c"],
        ['"open', "b", 'shut"'],
        ['"', '"', '5" disk'],
        ['"a" b', "c,d,e", "f,g,h"],
    ],
)
def test_a_tsv_is_split_on_tabs(file, name, n_before, notes):
    notes = ["p,q,r"] * n_before + notes
    text = "n\tnote, long, free\ty\n" + "".join(f"1\t{note}\t0\n" for note in notes)
    assert [x["note, long, free"] for x, _ in read(file(text, name))] == notes
    text = "y\tnote\n" + "".join(f"0\t{note}\n" for note in notes)
    assert [x["note"] for x, _ in read(file(text, name), "y")] == notes


@pytest.mark.parametrize("n_before", [0, 200])
def test_each_row_is_read_by_its_own_quoting_and_keeps_its_line(file, n_before):
    rows = {
        '"a ""b"", c","x"': ('a "b", c', "x"),
        '"5\\" disk","C:\\new"': ('5" disk', "C:\\new"),
        '"Heroes" live,"x"': ('"Heroes" live', "x"),
        '"two\n\nlines", "C:\\\\share"': ("two\n\nlines", "C:\\\\share"),
        '\ufeff"a,b': ('\ufeff"a', "b"),
    }
    text = "a,b,y\n" + "p,q,0\n" * n_before + "".join(f"{row},1\n\n" for row in rows) * 9
    assert [(x["a"], x["b"]) for x, _ in read(file(text))][n_before:] == [*rows.values()] * 9
    with pytest.raises(ReadError, match=f"line {text.count(chr(10)) + 1}: expected 3 cells"):
        list(read(file(text + "p,q\n")))


def test_a_row_with_a_stray_quote_and_a_quoted_delimiter_is_refused(file):
    with pytest.raises(ReadError, match=r"line 3: the quotes .* write its own quote twice"):
        list(read(file('a,b,y\np,q,0\n"Heroes" live,"Oslo, N",1\n')))


def test_single_quotes_are_quotes_only_around_whole_cells(file):
    weka = "a,y\n'Oslo, N',0\n'it\\'s',1\n"
    assert [x["a"] for x, _ in read(file(weka))] == ["Oslo, N", "it's"]
    speech = "a,y\nsaid 'no' twice,0\n'tis,1\n"
    assert [x["a"] for x, _ in read(file(speech))] == ["said 'no' twice", "'tis"]


@pytest.mark.parametrize(
    ("text", "x"),
    [
        ("1,5;2,5;0\n", [1.5, 2.5]),
        ("1,a|b,0\n", [1, "a|b"]),
        ("1,\t2,\t0\n", [1, 2]),
        ("1\ta,b,c,d\t0\n", [1, "a,b,c,d"]),
        ('  1   "a, b"  0\n', [1, "a, b"]),
    ],
)
def test_the_delimiter_is_found_among_other_marks_in_every_line(file, text, x):
    assert [[*row.values()] for row, _ in read(file(text * 5))] == [x] * 5


def test_a_late_cell_that_does_not_fit_spoils_no_other(file):
    path = file("a,b,y\n" + "0,1.5,0\n1,2.5,1\n" * 100 + "true,inf,0\n1,NAN,1\n")
    with pytest.raises(ReadError, match="line 202: 'true' in column 'a'"):
        list(read(path))
    source = read(path, types={"a": "number", "b": "number"})
    X, _ = source.arrays()
    assert X.to_pydict() == {"a": [0, 1] * 100 + [None, 1], "b": [1.5, 2.5] * 100 + [None] * 2}
    assert source.summary.unfit == {"a": 1, "b": 1}
    X, _ = read(path, labelled=False, types={"y": "number"}).arrays()
    assert X["b"].to_pylist()[-3:] == ["2.5", "inf", "nan"]


def test_a_row_of_words_for_gaps_is_a_row_and_one_of_empty_cells_is_not(file):
    rows = list(read(file("a,y\n" + '1,0\nNA,NA\n , \n"",""\n' * 100)))
    assert rows == [({"a": 1}, 0), ({"a": None}, None)] * 100


def test_spaces_may_pad_a_quoted_cell_on_both_sides(file):
    assert list(read(file("a,y\n" + '  "Oslo, N"  ,0\n' * 50))) == [({"a": "Oslo, N"}, 0)] * 50


@pytest.mark.parametrize(("above", "line"), [("", 1), ("a,y\n" + "1,0\n" * 200, 202)])
def test_a_quote_is_not_followed_through_a_long_file(file, monkeypatch, above, line):
    monkeypatch.undo()
    for n_below in 5, 50_000:
        with pytest.raises(ReadError, match=f"line {line}: a quote is never closed"):
            list(read(file(above + '"a,y\n' + "1,0\n" * n_below)))


@pytest.mark.parametrize("pad", ["", " "])
def test_a_number_may_mark_a_gap(file, pad):
    X, _ = read(file("a,y\n" + f"1.5,0\n{pad}-999,1\n" * 200), missing=["-999"]).arrays()
    assert X["a"].to_pylist() == [1.5, None] * 200


def test_two_stray_quotes_do_not_swallow_the_rows_between(file):
    with pytest.raises(ReadError, match="line 2: the quote"):
        list(read(file('a,y\n"one,0\ntwo,1\n"three,0\n')))


@pytest.mark.parametrize("n_before", [0, 200])
def test_escaped_quotes_are_read_wherever_they_start(file, n_before):
    text = "a,y\n" + '"plain",0\n' * n_before + '"say \\"hi\\", ok",1\n"5\\"",0\n"C:\\new",1\n'
    assert [x["a"] for x, _ in read(file(text))][n_before:] == ['say "hi", ok', '5"', "C:\\new"]


@pytest.mark.parametrize("header", [False, None])
def test_a_first_row_with_gaps_is_no_title(file, header):
    rows = list(read(file("red,,,,,no\n" + "blue,1,2,3,4,yes\n" * 3), header=header))
    assert [(x["x0"], y) for x, y in rows] == [("red", "no")] + [("blue", "yes")] * 3
    with pytest.raises(ReadError, match="line 1: expected 3 cells"):
        read(file("red\n" + "blue,1,yes\n" * 3), header=header)


def test_without_labels_a_row_of_gaps_keeps_its_place(file):
    X, _ = read(file("a,b\n" + "1,2\n,\n\n" * 200), labelled=False).arrays()
    assert X["a"].to_pylist() == [1, None] * 200


@pytest.mark.parametrize("text", ["13-02-98", "2/13/98", "13-Feb-98"])
def test_two_digit_years(file, text):
    assert list(read(file(f"t,y\n{text} 10:30,1\n"))) == [({"t": datetime(1998, 2, 13, 10, 30)}, 1)]


def test_a_short_date_asks_for_its_format_and_times_of_day_are_read(file):
    path = file("day,clock,y\n10-03-24,9:30,0\n13-03-24,12:00:01.5 AM,1\n14-03-24,1:05 pm,1\n")
    with pytest.raises(ReadError, match="could be %d-%m-%y or %y-%m-%d; set date_format"):
        read(path)
    X, _ = read(path, date_format="%d-%m-%y").arrays()
    assert X["day"][0].as_py() == datetime(2024, 3, 10)
    assert X["clock"].to_pylist() == [time(9, 30), time(0, 0, 1, 500_000), time(13, 5)]


@pytest.mark.parametrize(("delimiter", "quote"), [(",", '"'), (" ", '"'), ("\t", "")])
def test_the_row_names_that_r_writes_are_left_out(file, delimiter, quote):
    text = '"a","y"\n' + "".join(f'"{n}",0.5,1\n' for n in range(1, 101))
    assert (
        list(read(file(text.replace(",", delimiter).replace('"', quote))))
        == [({"a": 0.5}, 1)] * 100
    )


@pytest.mark.parametrize("rows", ["7,5,0\n3,25,1\n", "x\\,z,0\nq\\,r,1\n"])
def test_a_decimal_or_escaped_comma_is_not_taken_for_row_names(file, rows):
    with pytest.raises(ReadError, match="line 2: expected 2 cells"):
        read(file("a,y\n" + rows))


def test_nuls_that_pad_a_cell_or_the_file_are_dropped(file):
    assert list(read(file(CLEAN.replace("York", "York\0\0") + "\0" * 500))) == ROWS
    with pytest.raises(ReadError, match=r"a NUL.*set encoding"):
        read(file(CLEAN.replace("ü", "u").encode("utf-16-le")))


@pytest.mark.parametrize("first", ["2024-03-10", "12", "Oslo"])
@pytest.mark.parametrize("total", ["Total,300,", "Grand total:,300,20", "TOTAL,300"])
@pytest.mark.parametrize("n_rows", [12, 200])
def test_a_row_of_totals_is_named(file, first, total, n_rows):
    with pytest.raises(ReadError, match=f"line {n_rows + 2}: the row .* sums up other rows"):
        list(read(file("a,b,y\n" + f"{first},1.5,0\n" * n_rows + f"{total}\n")))


def test_total_may_be_a_category(file):
    assert len(list(read(file("brand,y\n" + "Shell,0\nTotal,1\n" * 5)))) == 10
