import dataclasses

import matplotlib as mpl
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from rbsrisea import report
from rbsrisea._base.events import Event
from rbsrisea.baselines import UCB
from rbsrisea.evaluate import sweep
from rbsrisea.evaluate.significance import all_pairs
from rbsrisea.report import curves, ranks, style, timeline


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def test_names_stay_text_and_the_callers_settings_stay(comparison, tmp_path):
    settings = dict(mpl.rcParams)
    results = comparison.results("[red]")
    for figure in (
        report.plot_run(results),
        report.plot_pool(results),
        report.plot_ranks(comparison),
    ):
        figure.savefig(tmp_path / "own.png", dpi=30)  # "$a_b^$" would fail as mathematics
        assert any("_$a_b^$" in text for text in texts(figure))
    assert dict(mpl.rcParams) == settings


def test_scores_are_averaged_over_seeds_and_drifts_are_marked(comparison):
    results = comparison.results("[red]")
    lines = report.plot_scores(results, "roc_auc").axes[0].lines
    first, second = (result.to_frame().roc_auc for result in results[::3])
    assert lines[0].get_ydata() == pytest.approx((first + second) / 2)
    assert [line.get_xdata()[0] for line in lines[3:]] == [200, 400]


def test_a_bounded_number_of_points_is_drawn(comparison):
    windows = [{"start": row, "stop": row + 1, "gmean": row % 2} for row in range(8_000)]
    result = dataclasses.replace(comparison.runs[0].result, n_rows=8_000, window=1, windows=windows)
    assert (
        list(report.plot_scores(result).axes[0].lines[0].get_ydata()) == [0.5] * curves.MAX_POINTS
    )


def test_a_recognised_concept_looks_like_the_true_one_that_it_was_founded_in(comparison):
    events = [Event(10, "new", 7), Event(230, "new", 8), Event(300, "new", 9)]
    result = dataclasses.replace(comparison.runs[0].result, events=events)
    (_, _, true), (_, held, looks) = timeline.bands([result])
    assert looks == {7: true[0], 8: true[1], 9: ("B2", timeline.EXTRA_COLOUR)}
    assert held == [(10, 230, 7), (230, 300, 8), (300, 600, 9)]


def test_a_figure_with_nothing_to_show_is_refused(comparison):
    plain = comparison.results("../100%")[2]
    for plot in report.plot_pool, report.plot_concepts:
        with pytest.raises(ValueError, match="to draw"):
            plot(plain)


@pytest.mark.parametrize("metric", ["gmean", "window_gmean", "fading_gmean"])
def test_the_legend_has_the_mean_of_the_line_even_where_the_seeds_drift_apart(comparison, metric):
    first, second = comparison.results("[red]")[::3]
    figure = report.plot_scores([first, dataclasses.replace(second, stretches=[])], metric)
    mean = figure.axes[0].lines[0].get_ydata().mean()
    assert mean == pytest.approx(first.measures["window_gmean" if metric == "gmean" else metric])
    assert f"<b>x</b> ({mean:.2f})" in texts(figure)


def test_smoothing_averages_neighbours_and_leaves_the_legend(comparison):
    windows = [{"start": at, "stop": at + 1, "gmean": g} for at, g in enumerate([0, 0.9, 0, 0.3])]
    result = dataclasses.replace(comparison.runs[0].result, n_rows=4, window=1, windows=windows)
    figure = report.plot_scores(result, smooth=3)
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx([0.45, 0.3, 0.4, 0.15])
    assert "<b>x</b> (0.30)" in texts(figure)
    with pytest.raises(ValueError, match="smooth"):
        report.plot_scores(result, smooth=0)


def test_a_short_last_window_is_left_out_and_undefined_ones_are_bridged(comparison):
    scores = {0: 0.9, 100: float("nan"), 200: 0.8, 300: 0.0}
    windows = [{"start": at, "stop": min(at + 100, 310), "gmean": g} for at, g in scores.items()]
    result = dataclasses.replace(comparison.runs[0].result, n_rows=310, window=100, windows=windows)
    figure = report.plot_scores(result, width=report.COLUMN)
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[50, 0.9], [250, 0.8]]
    assert any("undefined in 1 of 3" in " ".join(text.split()) for text in texts(figure))


def test_a_dozen_models_have_a_colour_each():
    assert len({style.model_style(number)["color"] for number in range(12)}) == 12


def test_a_sweep_has_its_columns_and_its_plot():
    found = sweep(UCB(), {"chunk_size": [50, 100], "ratio": [0.4, 1]}, "demo", seeds=2, limit=400)
    means = found.to_frame().groupby("chunk_size").f1.mean()
    axes = report.plot_sweep(found, "chunk_size", "f1").axes[0]
    assert axes.lines[0].get_ydata() == pytest.approx(means) and len(axes.collections) == 1
    assert found.protocol["models"]["chunk_size=50, ratio=1"]["ratio"] == 1
    with pytest.raises(ValueError, match="no parameter 'chunk'"):
        sweep(UCB(), {"chunk": [50]}, "demo")


@pytest.mark.parametrize(
    ("n_streams", "bars"),
    [(2, [(1, 4)]), (3, [(1, 3), (2, 4)]), (8, [(1, 2), (2, 3), (3, 4)]), (30, [])],
)
def test_a_bar_joins_each_longest_run_of_models_within_the_critical_difference(n_streams, bars):
    # For four models it is 2.569 √(10 / 3n): 3.32, 2.71, 1.66 and 0.86.
    found = all_pairs(pd.DataFrame([{"c": 2, "a": 4, "d": 1, "b": 3}] * n_streams))
    axes = Figure().subplots()
    ranks.draw_ranks(axes, found, dict.fromkeys("abcd", "red"), small=False)
    assert [tuple(line.get_xdata()) for line in axes.lines if line.get_color() != "red"] == bars
    names = [text.get_text().strip() for text in axes.texts]
    assert names == ["a (1.00)", "b (2.00)", "(3.00) c", "(4.00) d"]
