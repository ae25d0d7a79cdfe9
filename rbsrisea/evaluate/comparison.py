"""What a comparison found: means, intervals, ranks and tests."""

import dataclasses
import html
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from rbsrisea._base.params import require
from rbsrisea.evaluate import significance
from rbsrisea.evaluate.cells import Run
from rbsrisea.evaluate.learners import plain
from rbsrisea.evaluate.measures import (
    COSTS,
    FADING,
    LOSSES,
    MEASURES,
    RANKED_RECOGNITION,
    SCORES,
    THRESHOLD_FREE,
    WINDOWED,
    bounds,
)
from rbsrisea.evaluate.result import Result
from rbsrisea.evaluate.significance import ALPHA, Significance
from rbsrisea.evaluate.thresholds import describe_rule
from rbsrisea.evaluate.tuning import describe_tuning

ENOUGH_STREAMS = 5
KEYS = ["model", "stream", "seed"]


@dataclasses.dataclass(repr=False)
class Comparison:
    """The runs of `compare`. `labels` says how labels reached the models.

    A `metric` is a measure of `to_frame`, such as `"gmean"`, `"window_gmean"` or `"recognised"`.
    After a `sweep`, `settings` has each model's parameters. With `tune`, `tuning` has the settings
    that each model tried, and `to_frame` those that each run chose.
    """

    runs: list[Run]
    labels: str
    settings: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    tuning: dict[str, Any] | None = None

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if run.result is None]

    @property
    def streams(self) -> list[str]:
        """The streams on which some run finished."""
        return list(dict.fromkeys(run.stream for run in self.runs if run.result))

    @property
    def models(self) -> list[str]:
        """The models that finished some run."""
        return list(dict.fromkeys(run.model for run in self.runs if run.result))

    @property
    def scores(self) -> list[str]:
        """The names of the pooled scores that the runs have."""
        found = [name for run in self.runs if run.result for name in run.result.scores]
        return list(dict.fromkeys(found or SCORES))

    @property
    def conditions(self) -> dict[str, str]:
        """In words: how labels came, who set the thresholds, and whether models were tuned."""
        rules = [run.result.protocol.get("threshold_rule") for run in self.runs if run.result]
        return {
            "Labels": self.labels,
            "Decisions": describe_rule(rules[0] if rules else None),
            "Tuning": describe_tuning(self.tuning),
        }

    @property
    def protocol(self) -> dict[str, Any]:
        """What it takes to repeat the comparison, as plain data."""
        finished = [run.result for run in self.runs if run.result]
        streams = {name: self.results(name)[0] for name in self.streams}
        return {
            **(finished[0].protocol if finished else {}),
            "labels": self.labels,
            "tuning": self.tuning and plain(self.tuning),
            "seeds": list(dict.fromkeys(run.seed for run in self.runs)),
            "streams": {
                name: {"rows": first.n_rows, "scored": first.scored, "window": first.window}
                | {"warm_up": first.protocol["warm_up"]}
                for name, first in streams.items()
            },
            "models": {
                name: next(r.result.parameters for r in self.runs if r.result and r.model == name)
                for name in self.models
            },
        }

    @property
    def notices(self) -> list[str]:
        """What may mislead, from the run with the best G-mean on each stream."""
        outcomes = self._outcomes(self._shared())
        repeated = set(outcomes.index[_repeats(outcomes)].get_level_values("stream"))
        return [
            f"{stream}: {notice}"
            for stream in self.streams
            for notice in max(self.results(stream), key=_gmean).notices
            + ["Seeds that gave the same runs count as one observation."] * (stream in repeated)
        ]

    def results(self, stream: str) -> list[Result]:
        """The finished runs on a stream, of every model and seed."""
        return [run.result for run in self.runs if run.result and run.stream == stream]

    def to_frame(self) -> pd.DataFrame:
        """A row per run, with any swept or tuned parameters, every measure, and any error."""
        frame = self._frame()
        swept = pd.DataFrame([self.settings.get(run.model, {}) for run in self.runs])
        swept = swept.rename(columns={"model": "base_model"})
        if self.tuning:
            swept["tuned"] = [run.tuned for run in self.runs]
        return pd.concat([frame[KEYS], swept, frame.drop(columns=KEYS)], axis=1)

    def _frame(self) -> pd.DataFrame:
        frame = pd.DataFrame([_line(run) for run in self.runs])
        further = [name for name in MEASURES if name in frame]
        measures = dict.fromkeys([*self.scores, *COSTS, *further])
        return frame.reindex(columns=[*KEYS, *measures, "error"])

    def summary(self, stream: str | None = None) -> pd.DataFrame:
        """A row per model: each measure's `mean`, and its 95% interval from `low` to `high`.

        The columns are pairs such as `("gmean", "mean")`. Intervals are Student's, over seeds, and
        end where the measure does. `interval` is the distance from the mean to the farther end.
        Without `stream`, each seed's runs are first averaged over streams.
        """
        shared = self._shared(stream)
        runs = shared.drop(columns=["stream", "error"])
        by_seed = runs.groupby(["model", "seed"], sort=False).mean().groupby("model", sort=False)
        means, counts = by_seed.mean(), by_seed.count()
        reach = by_seed.sem() * stats.t.ppf(1 - ALPHA / 2, counts - 1)
        n_distinct = self._outcomes(shared).groupby("stream").nunique().max()
        reach.loc[n_distinct.index[n_distinct == 1], reach.columns.difference(COSTS)] = np.nan
        least, most = np.array([*map(bounds, means.columns)]).T
        low, high = np.maximum(means - reach, least), np.minimum(means + reach, most)
        interval = np.maximum(means - low, high - means)
        table = pd.concat({"mean": means, "interval": interval, "low": low, "high": high}, axis=1)
        return table.swaplevel(axis=1)[list(counts.columns)]

    def no_change(self, stream: str | None = None) -> pd.Series:
        """The mean scores of the baseline that repeats the latest label."""
        runs = {(run.stream, run.seed): run.result.no_change for run in self.runs if run.result}
        shared = self._shared(stream)[["stream", "seed"]].drop_duplicates()
        return pd.DataFrame([runs[key] for key in shared.itertuples(index=False)]).mean()

    def table(self, metric: str = "gmean") -> pd.DataFrame:
        """One metric's means over seeds, with a row per stream and a column per model."""
        runs = self._measured(metric)
        means = runs.groupby(["stream", "model"])[metric].mean().unstack()
        return means.reindex(index=runs.stream.unique(), columns=runs.model.unique())

    def ranks(self, metric: str = "gmean") -> pd.Series:
        """Each model's mean rank, best (1) first."""
        return significance.mean_ranks(self._blocks(metric))

    def significance(self, metric: str = "gmean") -> Significance | None:
        """Friedman's and Nemenyi's tests, or Wilcoxon's for two models. None for too few runs."""
        return significance.all_pairs(self._blocks(metric), self._evidence(metric))

    def against(self, control: str | None = None, metric: str = "gmean") -> pd.DataFrame:
        """Holm's test of each model against a control, by default the first.

        `wins`, `ties` and `losses` are the control's, over the streams' means to three decimals.
        `difference` is the control's mean minus the model's, with a 95% interval from `low` to
        `high`. `effect_size` is the rank-biserial correlation, and positive if the control leads.
        """
        blocks = self._blocks(metric)
        control = blocks.columns[0] if control is None else control
        require("control", control, control in blocks, f"one of {', '.join(blocks)}")
        means = _undefined_last(self.table(metric).round(3) * self.direction(metric))
        signs = np.sign(means.rsub(means[control], axis=0))
        record = {"wins": signs > 0, "ties": signs == 0, "losses": signs < 0}
        evidence, values = self._evidence(metric), self._observations(metric)
        found = significance.holm(blocks, control, evidence)
        effects = [
            significance.mean_gap(values[control] - values[name], evidence.loc[name, control])
            | {"effect_size": significance.rank_biserial(blocks[control] - blocks[name])}
            for name in found.index
        ]
        found = found.assign(**{name: won.sum() for name, won in record.items()})
        return found.join(pd.DataFrame(effects, found.index))

    def direction(self, metric: str) -> int:
        """1 where higher is better, and −1 where lower is."""
        own = [name for r in self.runs if r.result for name in r.result.protocol["lower_is_better"]]
        return -1 if metric in LOSSES or metric in own else 1

    def check_metric(self, metric: str) -> None:
        each = (run.result.measures for run in self.runs if run.result)
        measured = {name for own in each for name, value in own.items() if not math.isnan(value)}
        if metric in RANKED_RECOGNITION and metric not in measured:
            raise ValueError(
                f"no run measured {metric}: it needs a stream whose true concepts are known and "
                "recur, and a model that announces concepts or counts its members"
            )
        names = [*self.scores, *COSTS, *filter(measured.__contains__, RANKED_RECOGNITION)]
        expected = f"one of {', '.join(names)}, or a score after window_ or fading_"
        require("metric", metric, metric in [*names, *WINDOWED, *FADING], expected)

    def _shared(self, stream: str | None = None) -> pd.DataFrame:
        """The runs on streams and seeds that every model finished, but for those that never did."""
        runs = self._frame()
        if stream is not None:
            require("stream", stream, stream in set(runs.stream), "one of those compared")
            runs = runs[runs.stream == stream]
        runs = runs[runs.error.isna()]
        finished = runs.groupby(["stream", "seed"]).model.transform("size")
        return runs[finished == runs.model.nunique()]

    def _measured(self, metric: str) -> pd.DataFrame:
        """The shared runs, without the models and streams to which the metric doesn't apply."""
        self.check_metric(metric)
        runs = self._shared()
        if metric not in RANKED_RECOGNITION:
            return runs
        found = [run for run in self.runs if run.result and metric in run.result.measures]
        models, streams = {run.model for run in found}, {run.stream for run in found}
        return runs[runs.model.isin(models) & runs.stream.isin(streams)]

    def _blocks(self, metric: str) -> pd.DataFrame:
        """The observations as the tests take them: higher is better, and none is undefined."""
        return _undefined_last(self._observations(metric) * self.direction(metric))

    def _observations(self, metric: str) -> pd.DataFrame:
        """A column per model, and a row per stream or, for few streams, per distinct run."""
        runs = self._measured(metric)
        table = runs.pivot(index=["stream", "seed"], columns="model", values=metric)
        table = table[runs.model.unique()]
        if runs.stream.nunique() >= ENOUGH_STREAMS:
            table = table.groupby("stream").mean()
        elif metric not in COSTS:
            table = table[~_repeats(self._outcomes(runs))]
        return table

    def _outcomes(self, runs: pd.DataFrame) -> pd.DataFrame:
        """By stream and seed, a number for each model that is equal where its runs scored alike."""
        scores = runs.drop(columns=[*KEYS, *COSTS, "error"])
        runs = runs[KEYS].assign(outcome=pd.util.hash_pandas_object(scores, index=False))
        return runs.pivot(index=["stream", "seed"], columns="model", values="outcome")

    def _evidence(self, metric: str) -> pd.DataFrame:
        """For each pair of models, the share of the blocks that are distinct observations."""
        blocks = self._blocks(metric)
        shares = pd.DataFrame(1.0, blocks.columns, blocks.columns)
        if blocks.index.nlevels > 1 and metric not in COSTS:
            outcomes = self._outcomes(self._measured(metric)).loc[blocks.index]
            repeaters = [name for name in outcomes if _repeats(outcomes[[name]]).any()]
            for a, b in itertools.combinations(repeaters, 2):
                shares.loc[a, b] = shares.loc[b, a] = 1 - _repeats(outcomes[[a, b]]).mean()
        return shares

    def _overview(self) -> tuple[pd.DataFrame, list[str]]:
        means = self.summary().xs("mean", axis=1, level=1)
        means = means.reindex(columns=[*self.scores, "window_gmean", "fading_gmean", *COSTS]).T
        if self.streams:
            means["(no change)"] = self.no_change()
        notes = [f"{name}: {text}." for name, text in self.conditions.items()] + self.notices
        for name in "gmean", THRESHOLD_FREE:
            if name in self.scores and (found := self.significance(name)):
                notes.append(f"{SCORES[name]}: {found}")
        return means.round(3), notes + [f"Failed: {run}" for run in self.failures]

    def __repr__(self) -> str:
        means, notes = self._overview()
        return "\n".join([means.to_string(na_rep="–"), *notes])

    def _repr_html_(self) -> str:
        means, notes = self._overview()
        paragraphs = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
        return means.to_html(na_rep="–", border=0) + paragraphs


def _line(run: Run) -> dict[str, Any]:
    line = {name: value for name, value in vars(run).items() if name not in ("result", "tuned")}
    return line | (run.result.measures if run.result else {})


def _repeats(outcomes: pd.DataFrame) -> np.ndarray:
    """The seeds under which all these models did just as under an earlier one, on that stream."""
    streams = outcomes.index.get_level_values("stream")
    return pd.MultiIndex.from_arrays([streams, *outcomes.to_numpy().T]).duplicated()


def _gmean(result: Result) -> float:
    return float(np.nan_to_num(result.scores["gmean"]))


def _undefined_last(table: pd.DataFrame) -> pd.DataFrame:
    """Undefined precision, from a model that never raises an alarm, ranks last."""
    return table.dropna(how="all").fillna(table.min().min() - 1)
