from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rbsrisea.streams import read, recipe, write

ROWS = [
    {"n": 0.1, "word": 'a,"b"\tc', "flag": True, "t": datetime(2024, 1, 2, 3)},
    {"n": None, "word": None, "flag": False, "t": datetime(2024, 1, 3)},
]
Y = np.array(["x", "y"])


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "csv.gz", "parquet.gz"])
@pytest.mark.parametrize("container", [list, pa.Table.from_pylist, pd.DataFrame, pl.DataFrame])
def test_rows_come_back(tmp_path, suffix, container):
    path = tmp_path / f"out.{suffix}"
    assert write([(container(ROWS), Y)] * 2, path, "kind") == 4
    assert list(read(path, "kind")) == list(zip(ROWS, Y, strict=True)) * 2


def test_generated_numbers_come_back_exactly(tmp_path):
    stream = recipe("demo", n_samples=6000)
    write(stream.batches(700), tmp_path / "demo.csv")
    assert list(read(tmp_path / "demo.csv")) == list(stream)


def test_standard_output(capfd):
    write([(np.array([[1.5, np.nan]]), None)], "-")
    assert capfd.readouterr().out == '"x0","x1"\n1.5,\n'


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet"])
def test_a_failure_keeps_the_old_file_and_leaves_no_other(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    with pytest.raises(ValueError, match="'extra' is new"):
        write([(ROWS, Y), ([{"extra": 1}] * 2, Y)], path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("name", "target", "cause"), [("out.xlsx", "y", "suffix"), ("out.csv", "n", "also the name")]
)
def test_refusals_write_nothing(tmp_path, name, target, cause):
    with pytest.raises(ValueError, match=cause):
        write([(ROWS, Y)], tmp_path / name, target)
    assert not list(tmp_path.iterdir())


def test_a_missing_folder_is_reported_by_the_path_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"out\.csv"):
        write([(ROWS, Y)], tmp_path / "absent" / "out.csv")
