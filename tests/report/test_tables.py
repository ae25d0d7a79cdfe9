import io

import pandas as pd
import pytest

from rbsrisea import report


def test_csv_holds_the_summary_and_no_formula(comparison):
    table = pd.read_csv(io.StringIO(report.to_csv(comparison))).set_index(["stream", "model"])
    line = table.loc[("all streams", "'=1|2"), ["gmean", "gmean_interval"]]
    assert line.tolist() == pytest.approx(comparison.summary()["gmean"].loc["=1|2"].tolist())
    assert len(table) == 3 * 3


def test_markdown_keeps_names_as_text(comparison):
    lines = report.to_markdown(comparison).splitlines()
    assert lines[2].startswith(r"| \[red\] | \<b\>x\</b\> | 0.")
    assert {line.replace(r"\|", "").count("|") for line in lines} == {12}


def test_latex_keeps_names_as_text(comparison):
    text = report.to_latex(comparison)
    assert r"{[}red] & \_\$a\_b\textasciicircum \$ & 0." in text
    assert r"../100\% & \textless{}b\textgreater{}x" in text
    assert text.isascii()
