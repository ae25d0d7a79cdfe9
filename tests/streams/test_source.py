import gzip
import io
import os
import pickle
import random
import tracemalloc
from datetime import datetime

import pytest

from rbsrisea.streams import ReadError, read, recipe, write
from rbsrisea.streams.files import _input

TEXT = "Label,id,when,size,city\n" + "a,1,2024-01-01,2.5,Oslo\n,2,2024-01-02,,Rome\n" * 50


def test_target_drop_and_summary(file):
    source = read(file(TEXT), "label", drop=["ID"])
    X, y = source.arrays()
    found = source.summary
    assert (source.target, X.column_names) == ("Label", ["when", "size", "city"])
    assert y.tolist() == ["a", None] * 50
    assert (found.rows, found.missing, found.unlabelled, found.classes) == (100, 50, 50, {"a": 50})
    assert (found.numbers, found.categories, found.times) == (["size"], ["city"], ["when"])


@pytest.mark.parametrize("typo", [{"target": "lable"}, {"drop": ["lable"]}])
def test_a_typo_lists_the_columns(file, typo):
    with pytest.raises(ReadError, match=r"no column 'lable'.*'Label', 'id', 'when'"):
        read(file(TEXT), **typo)


def test_unlabelled_reading_leaves_a_named_target_out(file):
    X, y = read(file(TEXT), "label", labelled=False).arrays()
    assert y is None and X.column_names == ["id", "when", "size", "city"]
    assert read(file(TEXT), "absent", labelled=False).arrays()[0].num_columns == 5


def test_a_measurement_is_not_taken_for_classes(file):
    with pytest.raises(ReadError, match="'price' doesn't look like classes"):
        read(file("a,price\n" + "".join(f"1,{n / 7}\n" for n in range(3000))))


@pytest.mark.parametrize("size", [1, 7, 100, 10_000])
def test_any_batching_and_every_pass_give_the_same_rows(file, small_blocks, size):
    source = read(file(TEXT), "label")
    batches = list(source.batches(size))
    rows = [row for X, y in batches for row in zip(X.to_pylist(), y, strict=True)]
    assert {len(y) for _, y in batches[:-1]} <= {size}
    assert rows == list(source) == list(pickle.loads(pickle.dumps(source)))
    assert (source.summary.rows, source.progress) == (100, 1)


def test_a_late_fault_comes_through_the_parsing_thread(file, small_blocks):
    with pytest.raises(ReadError, match="line 102"):
        list(read(file(TEXT + "a,1\n"), "label").batches())


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "jsonl", "parquet"])
def test_standard_input_is_recognised_and_read_once(tmp_path, monkeypatch, suffix):
    stream, path = recipe("sea", n_samples=50), tmp_path / f"s.{suffix}"
    write(stream.batches(), path)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    source = read("-")
    assert list(source) == list(stream)
    with pytest.raises(ReadError, match="only once"):
        list(source)


@pytest.mark.skipif(os.name != "posix", reason="Windows can't wait on a pipe for a limited time")
@pytest.mark.parametrize("header", [b"a,y\r\n", b"@attribute a string\n@attribute y real\n@data\n"])
def test_a_slow_pipe_gives_the_rows_that_have_come(monkeypatch, header):
    monkeypatch.setattr(_input, "FIRST_TIMEOUT", 0.01)
    outlet, inlet = os.pipe()
    with open(outlet) as stdin, open(inlet, "wb", buffering=0) as producer:
        monkeypatch.setattr("sys.stdin", stdin)
        producer.write(header + b"x,0\r\nz\xc3")  # it stops within a character
        batches = read("-").batches()
        assert next(batches)[0].to_pydict() == {"a": ["x"]}
        producer.write(b"\xa9,1\r\n")
        assert next(batches)[0].to_pydict() == {"a": ["zé"]}
        producer.close()
        assert list(batches) == []


def test_numbers_in_a_header_are_names_beside_a_word_above_numbers(file):
    assert list(read(file("2,10,label\n5,6,1\n"))) == [({"2": 5, "10": 6}, 1)]
    assert len(list(read(file("2,10,yes\n5,6,no\n")))) == 2
    assert len(list(read(file("2,?,1\n5,6,0\n")))) == 2


def test_paths_and_names_stay_text(file):
    file("a,y\n9,9\n", "b'1.csv")
    path = file('"a ""b""",<b>$a_b$</b>,y\n1,2,[red]\n', "[ab]'*.csv")
    assert list(read(path)) == [({'a "b"': 1, "<b>$a_b$</b>": 2}, "[red]")]


@pytest.mark.parametrize("suffix", ["csv", "arff", "jsonl", "libsvm", "parquet", "dat"])
@pytest.mark.parametrize(
    "content",
    [b"", b" \n\n", b"a,y\n", random.Random(1).randbytes(999), gzip.compress(TEXT.encode())[:-12]],
    ids=["empty", "blank", "header", "binary", "truncated"],
)
def test_unusable_files_get_one_line(file, suffix, content):
    with pytest.raises(ReadError, match=rf"bad\.{suffix}") as caught:
        list(read(file(content, f"bad.{suffix}")))
    assert "\n" not in str(caught.value)


def test_memory_does_not_follow_length(file):
    def peak(n_rows):
        source = read(file("a,b,y\n" + f"1.25,{'word' * 20},0\n" * n_rows))
        tracemalloc.start()
        assert sum(len(y) for _, y in source.batches()) == n_rows
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(500_000) < 1.3 * peak(100_000)


def test_types_name_and_type_the_columns_in_every_block(file, small_blocks):
    text = "AMOUNT,code,at,y\n" + "ask,007,soon,0\n" * 50 + "1.5,1,2024-01-02,1\ninf,2,3,1\n" * 50
    types = {"amount": "number", "Code": "category", "at": "time", "absent": "number"}
    source = read(file(text), types=types)
    assert source.arrays()[0].to_pydict() == {
        "amount": [None] * 50 + [1.5, None] * 50,
        "Code": ["007"] * 50 + ["1", "2"] * 50,
        "at": [None] * 50 + [datetime(2024, 1, 2), None] * 50,
    }
    assert source.summary.unfit == {"amount": 100, "at": 100}
    with pytest.raises(ValueError, match="number, category, time"):
        read(file(text), types={"amount": "float"})
