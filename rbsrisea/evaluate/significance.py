"""Tests of whether models differ. A table has a column per model, and higher is better."""

import dataclasses
import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05


@dataclasses.dataclass
class Significance:
    """Whether models differ, over `n_blocks` streams or runs (`blocks` says which).

    `effect_size` goes from 0 to 1, where all blocks rank the models alike. It is Kendall's W for
    Friedman's test, and the matched-pairs rank-biserial correlation for Wilcoxon's.
    """

    test: str
    statistic: float
    p_value: float
    blocks: str
    n_blocks: int
    ranks: pd.Series
    pairs: pd.DataFrame
    critical_difference: float
    effect_size: float

    def __str__(self) -> str:
        effect = "Kendall's W" if self.test == "Friedman" else "rank-biserial r"
        text = f"{self.test} test over {self.n_blocks} {self.blocks}: p = {self.p_value:.2g}, "
        text += f"{effect} = {self.effect_size:.2f}."
        if self.p_value >= ALPHA:
            return f"{text} No difference is shown at the {ALPHA:.0%} level."
        best = self.ranks.idxmin()
        beaten = [name for name in self.ranks.index if self.pairs.loc[best, name] < ALPHA]
        by = " by Nemenyi's test" * (self.test == "Friedman")
        return f"{text} {best} ranks first, and differs{by} from {', '.join(beaten) or 'no other'}."


def mean_ranks(table: pd.DataFrame) -> pd.Series:
    return table.rank(axis=1, ascending=False).mean().sort_values(kind="stable")


def all_pairs(table: pd.DataFrame, evidence: ArrayLike = 1.0) -> Significance | None:
    """`evidence` has the share of the rows that are distinct observations of each pair."""
    n_blocks, n_models = table.shape
    if n_blocks < 2 or n_models < 2:
        return None
    statistic, p_value, pairs = _test(table, evidence)
    effect_size = statistic / (n_blocks * (n_models - 1))
    if n_models == 2:
        effect_size = abs(rank_biserial(table.iloc[:, 0] - table.iloc[:, 1]))
    quantile = stats.studentized_range.isf(ALPHA, n_models, np.inf) / math.sqrt(2)
    return Significance(
        test="Friedman" if n_models > 2 else "Wilcoxon",
        statistic=float(statistic),
        p_value=float(p_value),
        blocks="streams" if table.index.nlevels == 1 else "runs",
        n_blocks=n_blocks,
        ranks=mean_ranks(table),
        pairs=pairs,
        critical_difference=quantile * _rank_error(table),
        effect_size=float(effect_size),
    )


def holm(table: pd.DataFrame, control: str, evidence: pd.DataFrame) -> pd.DataFrame:
    """Test each model's mean rank against the control's, with Holm's step-down correction."""
    ranks = mean_ranks(table)
    found = ranks.drop(control).to_frame("rank")
    found["z"] = (found["rank"] - ranks[control]) / _rank_error(table) * evidence[control] ** 0.5
    found["p_value"] = 2 * stats.norm.sf(found.z.abs())
    found = found.sort_values("p_value", kind="stable")
    found["p_holm"] = (found.p_value * np.arange(len(found), 0, -1)).cummax().clip(upper=1)
    found["differs"] = found.p_holm < ALPHA
    return found


def rank_biserial(gaps: pd.Series) -> float:
    """From −1, where every gap is negative, to 1. Larger gaps count more, and zeros don't count."""
    gaps = gaps[gaps != 0]
    ranks = gaps.abs().rank()
    return float((ranks * np.sign(gaps)).sum() / ranks.sum()) if len(gaps) else 0.0


def mean_gap(gaps: pd.Series, evidence: float) -> dict[str, float]:
    """The mean of paired differences, with Student's interval over the distinct observations."""
    mean, count = gaps.mean(), round(gaps.count() * evidence)
    reach = math.nan
    if count > 1:
        reach = gaps.std() / math.sqrt(count) * stats.t.ppf(1 - ALPHA / 2, count - 1)
    return {"difference": mean, "low": mean - reach, "high": mean + reach}


def _rank_error(table: pd.DataFrame) -> float:
    """The standard error of the difference between two mean ranks."""
    n_blocks, n_models = table.shape
    return math.sqrt(n_models * (n_models + 1) / (6 * n_blocks))


def _test(table: pd.DataFrame, evidence: ArrayLike) -> tuple[float, float, pd.DataFrame]:
    pairs = pd.DataFrame(1.0, table.columns, table.columns)
    if (table.nunique(axis=1) == 1).all():  # the tests divide by zero when all is tied
        return 0.0, 1.0, pairs
    if len(table.columns) == 2:
        statistic, p_value = stats.wilcoxon(*table.to_numpy().T)
        pairs.iloc[0, 1] = pairs.iloc[1, 0] = p_value
    else:
        statistic, p_value = stats.friedmanchisquare(*table.to_numpy().T)
        pairs.iloc[:, :] = _nemenyi(table, evidence)
    return statistic, p_value, pairs


def _nemenyi(table: pd.DataFrame, evidence: ArrayLike) -> np.ndarray:
    """The p-value of each pair's difference in mean rank, by the studentized range."""
    ranks = mean_ranks(table)[table.columns].to_numpy()
    z = np.abs(ranks[:, None] - ranks) / _rank_error(table) * np.sqrt(np.asarray(evidence))
    return stats.studentized_range.sf(z * math.sqrt(2), len(ranks), np.inf)
