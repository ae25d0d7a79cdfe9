import subprocess
import sys
from pathlib import Path

import pytest

from rbsrisea import streams
from rbsrisea.ensemble import RBSRISEA
from rbsrisea.evaluate import prequential


def test_the_summary_says_what_was_understood(command, export):
    outcome = command("evaluate", export, "--drop", "at", "--drop", "wait", "--plot", "run.svg")
    assert outcome.status == 0
    for expected in [
        "Rows 600",
        "Target <b>y</b>",
        ":smile: (",
        "Positive [/bold]",
        "Numbers 2: $a_b^$, x",
        "Categories 1: [red]",
        "Missing cells 6",
        "Labels per row",
        "G-mean 0.",
        "Concepts found",
        "Concepts recalled",
    ]:
        assert expected in outcome.words
    assert "<svg" in Path("run.svg").read_text("utf-8")


def test_json_is_strict_and_agrees_with_the_library(command, export):
    found = command(
        "evaluate", export, "--json", "--window", 2, "--seed", 4, "--threshold", "f1"
    ).json
    expected = prequential(RBSRISEA(threshold="f1", seed=4), streams.read(export))
    assert found["scores"] == pytest.approx(expected.scores, rel=1e-12)
    assert None in [window["recall"] for window in found["windows"]]
    assert (found["target"], found["file"]["categories"]) == ("<b>y</b>", ["[red]"])


def test_the_positive_class_takes_the_type_of_the_labels(command):
    assert (
        command("evaluate", "demo", "--limit", 300, "--positive", 0, "--json").json["positive"] == 0
    )


def test_late_labels(command, export):
    def unanswered(*options):
        return command("evaluate", export, "--json", *options).json["n_unanswered"]

    assert unanswered("--delay", 20) == 21
    assert unanswered("--chunk", 50) == 50
    clock = "--time", "at", "--time-unit", "s"
    assert unanswered(*clock, "--delay", "0.5h") == 30
    assert unanswered(*clock, "--delay", "wait", "--delay-unit", "1h") == 1
    assert "--time-unit" in command("evaluate", export, "--time", "at", "--delay", "1h").err


def test_clocks_are_found_like_other_columns_and_are_not_listed_as_features(command, export):
    words = command("evaluate", export, "--time", "AT", "--delay", "Wait").words
    assert "Numbers 2: $a_b^$, x" in words and "Not features 1: wait" in words
    assert "Clock at" in words
    words = command("evaluate", export, "--time", "AT", "--delay", "Wait", "--model", "ucb").words
    assert "Numbers 2: $a_b^$, x" in words and "Not features 2: at, wait" in words
    assert "did you mean 'wait'" in command("evaluate", export, "--delay", "wiat").err
    assert "is the target" in command("evaluate", export, "--target", "wait", "--delay", "wait").err


def test_doubtful_labels_are_named(command):
    Path("rows.csv").write_text("a,y\n1,ok\n2,bad\n3,OK\n")
    assert "'OK' and 'ok' look alike" in command("evaluate", "rows.csv").err
    assert "Every label is 'ok'" in command("evaluate", "rows.csv", "--limit", 1).err


def test_other_models(command, export):
    Path("my_models.py").write_text("from river.dummy import NoChangeClassifier as Mine")
    for text, name in {
        "ucb(chunk_size=50)": "UCB(chunk_size=50)",
        "OversampledARF(n_models=2)": "OversampledARF(n_models=2)",
        "river.dummy.PriorClassifier": "PriorClassifier",
        "my_models:Mine": "Mine",
    }.items():
        arguments = "--model", text, "--drop", "[red]", "--limit", 40, "--json"
        assert command("evaluate", export, *arguments).json["model_name"] == name


def test_standard_input_and_lean_imports(command, export):
    arguments = ["--json", "--positive", ":smile:", "--delay", "5"]
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rbsrisea.cli", "evaluate", "-", *arguments],
        input=export.read_text(),
        capture_output=True,
        text=True,
        check=True,
    )
    from_file = command("evaluate", export, *arguments)
    piped = from_file._replace(out=process.stdout)
    assert piped.json["scores"] == pytest.approx(from_file.json["scores"])
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"matplotlib", "sklearn", "joblib", "jinja2"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "lable"], "[red]"),
        (["--target", "at"], "doesn't look like classes"),
        (["--positive", "maybe"], "maybe"),
        (["--threshold", "high"], "threshold must be"),
        (["--model", "ucb", "--threshold", "f1"], "threshold"),
        (["--model", "forrest"], "there is no model 'forrest'"),
        (["--model", "no.such.Model"], "can't import"),
        (["--model", "ucb(100"], "can't read"),
        (["--model", "river.stats.Mean"], "not a River classifier"),
        (["--model", "river.naive_bayes.GaussianNB"], "GaussianNB"),
        (["--delay", "3d"], "needs time"),
        (["--time", "when"], "'when'"),
        (["--window", "0"], "--window"),
        (["--plot", "run.txt"], ".png"),
        (["--plot", "nowhere/run.png"], "no folder"),
        (["--unknown"], "--unknown"),
    ],
)
def test_bad_options_end_in_one_line(command, export, options, message):
    status, out, err = command("evaluate", export, "--json", *options)
    assert (status > 0, out) == (True, "")
    (line,) = (line for line in err.splitlines() if not line.startswith("Compiling"))
    assert message in line


@pytest.mark.parametrize("content", [None, b"", b"a,label\n", bytes(range(256)) * 9])
def test_bad_files_end_in_one_line_and_no_picture(command, content):
    if content is not None:
        Path("bad.csv").write_bytes(content)
    status, out, err = command("evaluate", "bad.csv", "--plot", "run.png")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "bad" in err
    assert not Path("run.png").exists()


def test_elist(command, data):
    found = command("evaluate", data / "streams/elist.csv.gz", "--target", "label", "--json").json
    assert found["n_rows"] == 1_500
    assert found["scores"]["gmean"] > 0.7
    assert "recurring" in {event["kind"] for event in found["events"]}


def test_a_misread_file_is_mended_by_options(command):
    Path("old.csv").write_bytes(
        "größe;zip;label\n1,500;10115;ja\n2,250;80331;nein\n".encode("cp1252")
    )
    assert "encoding" in command("evaluate", "old.csv").err
    options = "--encoding", "cp1252", "--decimal", ",", "--categories", "zip", "--json"
    found = command("evaluate", "old.csv", *options).json["file"]
    assert (found["numbers"], found["categories"]) == (["größe"], ["zip"])
    assert "--drop applies to files" in command("evaluate", "demo", "--drop", "x1").err


def test_a_clock_and_a_column_of_waits_on_real_commits(command, data):
    late = "--time", "timestamp", "--delay", "daystofix", "--delay-unit", "1d", "--json"
    columns = "--target", "containsbug", "--drop", "hashcode", "--positive", "true"
    found = command("evaluate", data / "formats/broadleaf.csv.gz", *columns, *late).json
    assert (found["n_rows"], found["n_unlabelled"], found["positive"]) == (15_010, 0, True)
    assert found["scores"]["roc_auc"] < 0.95  # the waits, which leak the label, aren't a feature
