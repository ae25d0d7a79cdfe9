"""The commands on raw events: a clock, ids, late labels, reasons and concepts."""

import csv
import io
from pathlib import Path

import pandas as pd
import pytest

from rbsrisea import RBSRISEA, checkpoint, streams
from rbsrisea.cli import payments as demo
from rbsrisea.evaluate import prequential
from rbsrisea.serving import Service

CLOCKS = ["--time", "time", "--label-time", "label_time"]


@pytest.fixture(scope="module")
def events():
    stream = streams.Payments(n_samples=3_000, per_day=60, large_fraud=0.03, period=20, seed=1)
    X, y = stream.frame()
    return X.assign(label=y)


@pytest.fixture
def learned(command, events):
    events.to_csv("all.csv", index=False)
    outcome = command("learn", "all.csv", "-c", "all.ckpt", *CLOCKS)
    assert outcome.status == 0, outcome.err
    return outcome


def test_evaluate_takes_silence_ids_and_a_budget(command, events):
    reported = events.assign(label=events.label.where(events.label == 1).astype("Int64"))
    reported.to_csv("frauds.csv", index=False)
    options = ["--default-label", "0", "--default-after", "7d", "--threshold", "3/day"]
    options += ["--entities", "Country", *CLOCKS]
    found = command("evaluate", "frauds.csv", *options, "--json").json
    model = RBSRISEA(threshold="3/day", entities=["country"], seed=1)
    expected = prequential(
        model,
        streams.read("frauds.csv"),
        time="time",
        label_time="label_time",
        default_label=0,
        default_after="7d",
    )
    assert found["scores"] == pytest.approx(expected.scores)
    assert found["class_counts"] == events.label.value_counts().tolist()
    assert 0 < sum(line[1] for line in found["confusion"]) <= 3 * events.time.dt.date.nunique()
    assert found["feature_kinds"]["country"] == "entity"
    assert {"time", "basis", "features", "name"} <= found["events"][0].keys()
    words = command("evaluate", "frauds.csv", *options).words
    for text in ["Clock time", "Not features 1: label_time", "or else 0 after 7 days", " 2024-01-"]:
        assert text in words


def test_two_files_in_turn_equal_one(command, events, learned):
    assert "in a service" in learned.words and "Waiting" in learned.words
    events[:1_234].to_csv("first.csv", index=False)
    events[1_234:].to_parquet("second.parquet", index=False)
    command("learn", "first.csv", "-c", "two.ckpt", *CLOCKS)
    assert "--label-time again" in command("learn", "second.parquet", "-c", "two.ckpt").err
    facts = command("learn", "second.parquet", "-c", "two.ckpt", *CLOCKS, "--json").json
    assert facts["n_waiting"] == (events.label_time > events.time.max()).sum()
    assert isinstance(checkpoint.load("two.ckpt"), Service)
    one, two = (command("predict", "all.csv", "-c", path).out for path in ("all.ckpt", "two.ckpt"))
    assert one == two and len(one.splitlines()) == 3_001


def test_a_rows_answer_does_not_depend_on_its_batch(command, events, learned):
    events[-5:].to_csv("few.csv", index=False)
    few, many = (command("predict", f, "-c", "all.ckpt").out for f in ("few.csv", "all.csv"))
    assert few.splitlines()[1:] == many.splitlines()[-5:]


def test_reasons_are_the_models_and_stay_text(command, events):
    events = events.rename(columns={"amount": "=amount"})
    events.to_csv("all.csv", index=False)
    command("learn", "all.csv", "-c", "all.ckpt", *CLOCKS)
    events.nlargest(1, "=amount").to_csv("top.csv", index=False)
    written = command("predict", "top.csv", "-c", "all.ckpt", "--explain", "9").out
    (row,) = csv.DictReader(io.StringIO(written))
    x = events.drop(columns=["label", "label_time"]).nlargest(1, "=amount").iloc[0].to_dict()
    (reason,) = checkpoint.load("all.ckpt").explain(x).top(1)
    assert reason.startswith("=amount")
    assert (row["reason_1"], row["reason_9"]) == ("'" + reason, "")


def test_concepts_are_listed_named_pinned_and_deleted(command):
    X, y = streams.recipe("demo", n_samples=6_000, stretch=1_000).arrays()
    rows = pd.DataFrame(X).add_prefix("x").assign(label=y)
    rows.to_csv("rows.csv", index=False)
    command("learn", "rows.csv", "-c", "m.ckpt")
    command("concepts", "-c", "m.ckpt", "--name", "0=a=b", "--pin", "0", "--delete", "1")
    first, *others = command("concepts", "-c", "m.ckpt", "--json").json["concepts"]
    assert (first["name"], first["pinned"]) == ("a=b", True)
    assert 1 not in [concept["id"] for concept in others]
    before = Path("m.ckpt").read_bytes()
    assert (
        "stored concepts" in command("concepts", "-c", "m.ckpt", "--unpin", "0", "--pin", "99").err
    )
    assert Path("m.ckpt").read_bytes() == before
    assert "recurring #0 a=b" in command("learn", "rows.csv", "-c", "m.ckpt").words


def test_compare_tells_only_rbsrisea_of_entities_and_reports_events(command, events):
    events[:1_200].to_csv("all.csv", index=False)
    options = ["-m", "RBSRISEA", "-m", "NoChange", "--seeds", "1", "--jobs", "1", "-o", "study"]
    assert command("compare", "all.csv", *CLOCKS, *options, "--entities", "country").status == 0
    page = Path("study/report.html").read_text()
    assert "Basis" in page and "2024-01-" in page
    assert "country" in Path("study/protocol.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "--threshold", "5/day"], "by --time"),
        (["evaluate", "--entities", "shop"], "shop"),
        (["evaluate", "--text", "country", "--model", "ucb"], "only to RBSRISEA"),
        (["learn", "-c", "m.ckpt", "--label-time", "label_time"], "needs --time"),
        (["learn", "-c", "m.ckpt", "--default-label", "0"], "go together"),
        (
            ["learn", "-c", "m.ckpt", "--default-label", "0", "--default-after", "1d"],
            "needs --time",
        ),
    ],
)
def test_options_that_do_not_fit_are_refused(command, events, arguments, message):
    events[:50].to_csv("all.csv", index=False)
    outcome = command(arguments[0], "all.csv", *arguments[1:])
    assert outcome.status == 1 and message in outcome.err


def test_the_payments_demo_explains_alerts_and_draws_the_seasons(command, monkeypatch):
    monkeypatch.setattr(demo, "N_ROWS", 55_000)
    found = command("demo", "payments", "--json").json
    ours, rival = found["results"]
    assert ours["scores"]["roc_auc"] > 0.7 and rival["scores"]["roc_auc"] > 0.5
    assert [stretch["concept"] for stretch in ours["stretches"]] == ["usual", "campaign"] * 2
    assert found["alerts"][0]["reasons"]
    assert Path("rbsrisea-demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("options", [[], ["--explain", 1]])
def test_predict_holds_to_a_budget(command, options):
    X, y = streams.Payments(n_samples=4_000, per_day=200, large_fraud=0.03, seed=1).frame()
    X = X.drop(columns="label_time")
    X[:2_600].assign(y=y[:2_600]).to_parquet("past.parquet")
    X[2_600:].assign(amount=X["amount"] * 9).to_parquet("new.parquet")
    command("learn", "past.parquet", "-c", "model", "--time", "time", "--threshold", "8/day")
    command("predict", "new.parquet", "-c", "model", "-o", "out.parquet", *options)
    found = pd.read_parquet("out.parquet")
    daily = found.groupby(X["time"][2_600:].dt.date.to_numpy())["prediction"].sum()
    assert daily.max() == 8 and daily[1:-1].min() >= 6
    assert not options or found["reason_1"][found["prediction"] == 1].notna().all()


ALERTS = ["--threshold", "5%", "--value", "Amount", "--cooldown", "6h", "--cooldown-by", "Country"]


def test_evaluate_and_compare_take_a_value_a_cooldown_and_a_logged_score(command, events):
    events.insert(0, "old", events.amount.rank(pct=True))
    events.to_csv("all.csv", index=False)
    del events["old"]
    options = [*CLOCKS, *ALERTS[2:], "--against", "OLD"]
    found = command("evaluate", "all.csv", *ALERTS[:2], *options, "--json").json
    expected = prequential(
        RBSRISEA(threshold="5%", value="amount", seed=1),
        streams.read("all.csv"),
        **{"time": "time", "label_time": "label_time", "against": "old"},
        **{"cooldown": "6h", "cooldown_by": "country"},
    )
    assert found["scores"] == pytest.approx(expected.scores) and "old" not in found["feature_kinds"]
    assert found["against"] == expected.against
    shown = command("evaluate", "all.csv", *ALERTS[:2], *options).words
    assert all(each in shown for each in ("Value caught", "Episodes", expected.against["summary"]))
    models = [
        "-m",
        "RBSRISEA(threshold='5%')",
        "-m",
        "ucb",
        "--seeds",
        1,
        "--jobs",
        1,
        "-o",
        "study",
    ]
    shown = command("compare", "all.csv", *models, *options, "--metric", "value_recall").words
    assert all(each in shown for each in ("Value caught", "Episodes", expected.against["summary"]))
    assert "needs --cooldown" in command("compare", "all.csv", "--metric", "episode_recall").err


def test_learn_saves_a_value_and_a_cooldown_that_predict_keeps_to(command, events):
    events[:2_000].to_csv("past.csv", index=False)
    events[2_000:].drop(columns=["label", "label_time"]).to_csv("new.csv", index=False)
    assert command("learn", "past.csv", "-c", "m.ckpt", *CLOCKS, *ALERTS).status == 0
    assert checkpoint.load("m.ckpt").health()["scores"]["value_caught"] > 0
    outcome = command("predict", "new.csv", "-c", "m.ckpt")
    alerts = events[2_000:][pd.read_csv(io.StringIO(outcome.out)).prediction.to_numpy() == 1]
    assert alerts.groupby("country").time.diff().min() >= pd.Timedelta("6h")
