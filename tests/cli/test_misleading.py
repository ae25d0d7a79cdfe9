"""Scores that would mislead come with what explains them."""

from pathlib import Path

import numpy as np
import pytest

from rbsrisea.evaluate.notices import leaks

CASES = Path(__file__).parent / "misleading"


def test_sorted_labels_show_the_no_change_baseline_and_a_notice(command):
    outcome = command("evaluate", CASES / "sorted-labels.csv")
    assert "No change" in outcome.words and "sorted by label" in " ".join(outcome.err.split())
    found = command("evaluate", CASES / "sorted-labels.csv", "--json").json
    assert found["no_change"]["gmean"] == pytest.approx((14 / 15 * 584 / 585) ** 0.5)


@pytest.mark.parametrize("arguments", [["evaluate"], ["compare", "--seeds", 1, "--jobs", 1]])
def test_a_notice_names_the_column_that_gives_the_label_away(command, arguments):
    err = command(*arguments, CASES / "label-leak.csv").err
    assert "'refund_issued' alone" in " ".join(err.split()) and "'a'" not in err


def test_leaks_are_numbers_words_or_gaps_but_not_ids_or_mere_signals():
    rng = np.random.default_rng(0)
    rows = [
        (
            {"id": f"r{at}", "signal": y + rng.normal(0, 0.5), "days": y * rng.uniform(1, 9)}
            | {"status": "refunded" if y else f"ok{at % 3}"}
            | ({"closed": rng.random()} if y else {}),
            y,
        )
        for at, y in enumerate((rng.random(600) < 0.1).tolist())
    ]
    assert set(leaks([tuple(map(list, zip(*rows, strict=True)))], ())) == {
        "days",
        "status",
        "closed",
    }


def test_each_classs_recall_explains_a_gmean_of_zero(command):
    outcome = command("evaluate", CASES / "tiny-class-gmean.csv")
    assert "Recall of odd 0.000" in outcome.words and "Recall of mid 0." in outcome.words
    assert "class 'odd' (1 row)" in " ".join(outcome.err.split())


def test_an_ordinary_run_has_no_notice_and_takes_a_budget(command, export):
    options = "--time", "at", "--time-unit", "s", "--budget", "5/hour", "--warm-up", 0.2
    found = command("evaluate", export, *options, "--model", "majority", "--json").json
    assert (found["notices"], found["protocol"]["warm_up"]) == ([], 120)
    assert [period["alerts"] for period in found["periods"]] == [5] * 8
    assert "Recall in budget" in command("evaluate", export, *options).words
