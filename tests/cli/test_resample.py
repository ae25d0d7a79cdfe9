from pathlib import Path

import pandas as pd
import pytest

from rbsrisea import streams


@pytest.mark.parametrize("method", ["random-balance", "ACC-SMOTE", "ovmedpc"])
def test_the_file_is_rebalanced_and_keeps_its_columns(command, export, method):
    classes = command("resample", export, "--method", method, "-o", "out.csv", "--json").json[
        "classes"
    ]
    before, after = pd.read_csv(export), pd.read_csv("out.csv")
    assert after.dtypes.equals(before.dtypes)
    assert set(after["[red]"]) == {"up", "down"}
    assert after["<b>y</b>"].value_counts().to_dict() == {k: n["after"] for k, n in classes.items()}
    assert all(n["before"] - n["removed"] + n["synthetic"] == n["after"] for n in classes.values())
    assert sum(n["synthetic"] for n in classes.values()) > 0


def test_a_sparse_file_keeps_its_rows(command):
    lines = [f"{int(row < 6)} {row % 4 + 1}:{row + 1} 9:1" for row in range(30)]
    Path("in.libsvm").write_text("\n".join(lines))
    assert "Synthetic" in command("resample", "in.libsvm", "-o", "out.jsonl").out
    before, after = list(streams.read("in.libsvm")), list(streams.read("out.jsonl"))
    assert [({k: v for k, v in x.items() if v}, y) for x, y in after[:6]] == before[:6]
    assert sum(y for _, y in after) == 24
    assert all(list(x) == [*"12349"] and None not in x.values() for x, _ in after)


def test_rows_without_a_label_are_left_out_and_counted(command):
    rows = "".join(f"{row},{int(row < 6)}\n" for row in range(30))
    Path("in.csv").write_text(f"a,y\n{rows}99,\n")
    assert "left out: 1" in command("resample", "in.csv", "-o", "out.csv").err
    assert pd.read_csv("out.csv")["a"].max() == 29


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "smoat"], "acc-smote"),
        (["--method", "ovmedpc", "--neighbors", 3], "--neighbors doesn't apply"),
        (["--categories", "nothing"], "nothing"),
    ],
)
def test_mistakes_leave_no_file(command, export, options, message):
    status, _, err = command("resample", export, "-o", "out.csv", *options)
    assert (status, message in err, list(Path().iterdir())) == (1, True, [])
