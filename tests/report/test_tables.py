import io
import json

import pandas as pd
import pytest

import rbsrisea
from rbsrisea import report


def test_csv_holds_the_summary_and_no_formula(comparison):
    table = pd.read_csv(io.StringIO(report.to_csv(comparison))).set_index(["stream", "model"])
    line = table.loc[
        ("all streams", "'=1|2"), ["gmean", "gmean_interval", "gmean_low", "gmean_high"]
    ]
    assert line.tolist() == pytest.approx(comparison.summary()["gmean"].loc["=1|2"].tolist())
    assert len(table) == 3 * 3


def test_markdown_keeps_names_as_text(comparison):
    lines = report.to_markdown(comparison).splitlines()[:-4]
    assert lines[2].startswith(r"| \[red\] | \<b\>x\</b\> | 0.")
    assert {line.replace(r"\|", "").count("|") for line in lines} == {12}


def test_latex_keeps_names_as_text(comparison):
    text = report.to_latex(comparison)
    assert r"{[}red] & \_\$a\_b\textasciicircum \$ & 0." in text
    assert r"../100\% & \textless{}b\textgreater{}x" in text
    assert text.isascii()


def test_one_metrics_table_has_the_winner_in_bold_and_the_record(comparison):
    means = comparison.table("f1").loc["[red]"]
    header, _, first, _, ranks, record, *_ = report.to_markdown(comparison, "f1").splitlines()
    cells = first.split(" | ")[1:4]
    assert [cell.startswith("**") for cell in cells] == (means == means.max()).tolist()
    assert f"{means.max():.3f} ± " in cells[means.argmax()] and "(no change)" in header
    assert ranks.startswith("| Mean rank") and record.startswith("| Wins/ties/losses")
    assert report.to_latex(comparison, "f1").count(r"\textbf{0.") == 2


def test_exports_record_the_protocol_parameters_and_version(comparison):
    protocol = json.loads(report.to_latex(comparison).splitlines()[-1].removeprefix("%"))
    assert (protocol["version"], protocol["seeds"]) == (rbsrisea.__version__, [1, 2])
    assert protocol["models"]["<b>x</b>"]["chunk_size"] == 100
    comment = report.to_markdown(comparison).splitlines()[-1]
    assert json.loads(comment[4:-3]) == protocol and comment.count(">") == 1
    table = pd.read_csv(io.StringIO(report.to_csv(comparison)))
    assert json.loads(table.parameters[0]) == protocol["models"]["<b>x</b>"]


def test_a_caption_defines_the_cells_and_names_the_conditions(comparison):
    caption = report.to_latex(comparison, "f1").splitlines()[2]
    assert caption.startswith(r"\caption{F1 on each stream. Cells are means over 2 seeds")
    for expected in r"$\pm$ is half the width", r"95\%", "own threshold", "Tuning: none":
        assert expected in caption
    assert report.to_latex(comparison, caption=False).startswith(r"\begin{tabular}")


def test_a_table_by_decisions_has_a_score_without_a_threshold(comparison):
    mean = comparison.table("average_precision").mean().iloc[0]
    assert f"| Average precision, mean | {mean:.3f} |" in report.to_markdown(comparison, "f1")
    assert "Average precision" not in report.to_markdown(comparison, "roc_auc")


def test_recognition_is_ranked_and_exported_where_it_applies(comparison):
    means = comparison.table("members_per_drift")
    assert (list(means.index), list(means)) == (["[red]"], ["<b>x</b>", "_$a_b^$"])
    assert comparison.ranks("members_per_drift").idxmin() == means.mean().idxmin()
    assert list(comparison.against(metric="members_per_drift").index) == ["_$a_b^$"]
    assert list(comparison.table("false_alarms")) == ["<b>x</b>"]
    assert "Recovery time (rows) &" in report.to_latex(comparison, "recovery_time")
    table = report.to_markdown(comparison, measures=["false_alarms", "gmean"])
    assert table.startswith("| Stream | Model | False alarms | G-mean |")
    with pytest.raises(ValueError, match="no run measured recognised"):  # no concept recurs
        comparison.ranks("recognised")
    with pytest.raises(ValueError, match="metric must be"):
        comparison.ranks("drifts")
    with pytest.raises(ValueError, match="a measure must be"):
        report.to_markdown(comparison, measures=["auc"])
