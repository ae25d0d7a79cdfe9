import math
from types import SimpleNamespace

import pytest
from scipy import stats

from rbsrisea.evaluate import Comparison
from rbsrisea.evaluate.cells import Run
from rbsrisea.report import tables


def comparison(gmeans, by="seed"):
    """A run for each G-mean, on its own seed or its own stream. None is a run that failed."""
    runs = []
    for model, values in gmeans.items():
        for at, value in enumerate(values):
            place = ("s", at) if by == "seed" else (f"s{at}", 1)
            result = SimpleNamespace(
                scores={"gmean": value, "log_loss": value},
                measures={"gmean": value, "log_loss": value, "seconds": value},
                protocol={"lower_is_better": []},
                no_change={"gmean": 0.2},
                notices=[],
            )
            runs.append(Run(model, *place, result) if value else Run(model, *place, error="no"))
    return Comparison(runs, "per row")


def test_students_interval():
    summary = comparison({"a": [0.7, 0.8, 0.9]}).summary()
    reach = 4.302653 * 0.1 / 3**0.5
    assert summary["log_loss"].loc["a"].to_dict() == pytest.approx(
        {"mean": 0.8, "interval": reach, "low": 0.8 - reach, "high": 0.8 + reach}
    )


def test_an_interval_ends_where_its_measure_does():
    found = comparison({"wide": [0.5, 1.0, None], "b": [0.5, 0.6, None]})
    assert found.summary()["gmean"].loc["wide"].tolist() == [0.75, 0.75, 0, 1]
    assert found.summary()["seconds"].loc["wide", "low"] == 0
    found = comparison({"high": [0.7, 0.8, 0.9], "narrow": [0.49, 0.5, 0.51]})
    shown = tables.cells(found, measures=["gmean"])["G-mean"]
    assert (shown["high"], shown["narrow"]) == ("0.800 [0.552, 1.000]", "0.500 ± 0.025")


def test_identical_runs_are_one_observation():
    found = comparison({"a": [0.9] * 10, "b": [0.5] * 10})
    assert found.significance() is None and not found.against("a").differs.any()
    assert found.summary()["gmean", "interval"].isna().all()
    assert found.notices == ["s: Seeds that gave the same runs count as one observation."]
    assert found.significance("seconds").n_blocks == 10  # each run is timed anew


def test_a_random_third_model_does_not_part_two_deterministic_ones():
    varied = [0.5 + seed / 100 for seed in range(30)]
    found = comparison({"a": [0.9] * 30, "b": [0.1] * 30, "c": varied})
    once = comparison({"a": [0.9], "b": [0.1], "c": [0.5]})
    pairs = found.significance().pairs
    assert pairs.loc["a", "c"] < 0.05 < pairs.loc["a", "b"] and not found.notices
    assert found.against("a").differs.to_dict() == {"c": True, "b": False}
    assert found.against("a").z["b"] == pytest.approx(once.against("a").z["b"])


def test_friedman_and_nemenyi_on_a_worked_example():
    found = comparison({"c": [0.1] * 6, "a": [0.9] * 6, "b": [0.5] * 6}, "stream").significance()
    assert list(found.ranks.items()) == [("a", 1), ("b", 2), ("c", 3)]
    assert (found.test, found.blocks, found.n_blocks) == ("Friedman", "streams", 6)
    assert (found.statistic, found.p_value) == pytest.approx((12, math.exp(-6)))
    assert found.critical_difference == pytest.approx(2.343 * (12 / 36) ** 0.5, abs=1e-3)
    assert found.pairs.loc["a", "c"] < 0.05 < found.pairs.loc["a", "b"]
    assert str(found).endswith("a ranks first, and differs by Nemenyi's test from c.")


@pytest.mark.parametrize(("n_streams", "level"), [(11, 0.05), (17, 0.01)])
def test_nemenyis_p_values_meet_the_tables_of_the_range(n_streams, level):
    # A rank apart, q is √n. The tables give 3.314 at 5% and 4.120 at 1%: √10.98 and √16.97.
    gmeans = {"b": [0.5] * n_streams, "c": [0.1] * n_streams, "a": [0.9] * n_streams}
    pairs = comparison(gmeans, "stream").significance().pairs
    assert [pairs.loc["a", "b"], pairs.loc["c", "b"]] == pytest.approx([level] * 2, rel=0.01)
    assert pairs.loc["a", "c"] < level / 100 and pairs.loc["a", "a"] == 1


def test_two_models_get_wilcoxons_test():
    found = comparison({"a": [0.9] * 6, "b": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]}).significance()
    assert (found.test, found.blocks, found.p_value) == ("Wilcoxon", "runs", 2 / 2**6)


def test_ties_and_too_few_runs():
    assert comparison({name: [0.5] * 3 for name in "abc"}, "stream").significance().p_value == 1
    assert comparison({"a": [0.5], "b": [0.6]}).significance() is None


def test_lower_costs_rank_first():
    assert comparison({"a": [2, 2], "b": [1, 1]}).ranks("seconds").index.tolist() == ["b", "a"]


def test_failures_leave_the_models_on_the_same_runs():
    partial = comparison({"a": [0.2, 0.8, 0.8], "b": [None, 0.6, 0.6], "c": [None] * 3})
    assert partial.summary()["gmean", "mean"].to_dict() == {"a": 0.8, "b": 0.6}
    assert "Failed: c on s, seed 2: no" in repr(partial)
    assert "Failed" in repr(comparison({"c": [None] * 2}))


def test_holms_test_on_a_worked_example():
    gmeans = {"a": [0.9] * 6, "b": [0.5] * 5 + [0.9004], "c": [0.1] * 6}
    found = comparison(gmeans, "stream").against("a")
    # Mean ranks are 7/6, 11/6 and 3, and a difference has the standard error √(1/3).
    assert found.z.to_dict() == pytest.approx({"c": 11 / 6 * 3**0.5, "b": 4 / 6 * 3**0.5})
    assert found.p_holm.tolist() == pytest.approx([2 * 0.0014962, 0.248213], rel=1e-4)
    assert found.differs.tolist() == [True, False]
    assert found.loc["b", ["wins", "ties", "losses"]].tolist() == [5, 1, 0]


def test_a_lower_loss_ranks_first_and_wins():
    found = comparison({"a": [2, 2], "b": [1, 1]}, "stream")
    assert found.ranks("log_loss").index.tolist() == ["b", "a"]
    assert found.against("b", "log_loss").wins.tolist() == [2]


def test_effect_sizes_on_a_worked_example():
    gmeans = {"a": [0.5] * 5, "b": [0.4, 0.3, 0.8, 0.1, 0.5]}
    found = comparison(gmeans, "stream")
    line = found.against("a").loc["b"]
    # The gaps 0.1, 0.2, −0.3 and 0.4 have the ranks 1 to 4, and the tie has none.
    assert line.effect_size == found.significance().effect_size == pytest.approx((7 - 3) / 10)
    assert found.against("b").effect_size["a"] == pytest.approx(-0.4)
    interval = stats.ttest_rel(*gmeans.values()).confidence_interval()
    assert [line.difference, line.low, line.high] == pytest.approx([0.08, *interval])
    loss = found.against("a", "log_loss").loc["b"]
    assert (loss.difference, loss.effect_size) == pytest.approx((0.08, -0.4))
    agreed = comparison({"c": [0.1] * 6, "a": [0.9] * 6, "b": [0.5] * 6}, "stream").significance()
    assert agreed.effect_size == pytest.approx(1) and "Kendall's W = 1.00" in str(agreed)


def test_identical_runs_give_a_difference_no_interval():
    found = comparison({"a": [0.9] * 4, "b": [0.1] * 4, "c": [0.5, 0.6, 0.7, 0.4]}).against("a")
    assert found.low.isna().to_dict() == {"b": True, "c": False}
