"""Score alerts by what they catch."""

import math

import numpy as np

MONDAY = 4 * 86_400  # the first Monday of 1970, in seconds. All periods are counted from it


def period_starts(times: np.ndarray, seconds: int) -> np.ndarray:
    return (times - (times - MONDAY) % seconds).round()


def at_stake(values: np.ndarray) -> np.ndarray:
    """What catching each row is worth: nothing where its value is missing or negative."""
    return np.nan_to_num(values.astype(float)).clip(0)


def expected_values(scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What to rank rows by. As in a service, a missing value counts as the usual one."""
    known = values[values > 0]
    usual = np.exp(np.log(known).mean()) if len(known) else 1.0
    return scores * np.where(np.isnan(values), usual, values).clip(0)


def value_scores(caught: float, total: float) -> dict[str, float]:
    """From the value of the true alerts, and that of all positive rows."""
    return {"value_caught": float(caught), "value_recall": float(caught / (total or math.nan))}


def catch(scores: np.ndarray, gains: np.ndarray, alerts: int) -> float:
    """The gains of the rows with the highest scores. Rows tied for the last places share them."""
    if not alerts:
        return 0.0
    last = np.partition(scores, -alerts)[-alerts]
    above = scores > last
    return float(gains[above].sum() + (alerts - above.sum()) * gains[scores == last].mean())
