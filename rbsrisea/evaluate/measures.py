"""Everything that is measured of a run: its title, and how its values are written."""

import math

from rbsrisea._base import against
from rbsrisea._base.metrics import AREAS, FURTHER, METRICS
from rbsrisea.evaluate.concepts import RECOGNITION

SCORES = METRICS | FURTHER
THRESHOLD_FREE = "average_precision"  # shown beside whichever score ranks the models
BUDGET = {"budget_precision": "Precision in budget", "budget_recall": "Recall in budget"}
VALUE = {
    "value_caught": "Value caught",
    "value_recall": "Share of value caught",
    "budget_value_caught": "Value in budget",
    "budget_value_recall": "Share of value in budget",
}
EPISODES = {
    "episodes": "Episodes",
    "episode_recall": "Episodes found",
    "false_episodes": "False episodes",
    "false_episodes_per_day": "False episodes a day",
    "time_to_alert": "Time to first alert",
}
GAINS = {f"{name}_gain": f"Gain in {title}" for name, title in against.TITLES.items()}
WINDOWED = {f"window_{name}": f"{title}, window mean" for name, title in SCORES.items()}
FADING = {f"fading_{n}": f"{title}, fading mean" for n, title in SCORES.items() if n not in AREAS}
COSTS = {"seconds": "Time (s)", "megabytes": "Memory (MB)"}
MEASURES = SCORES | BUDGET | VALUE | EPISODES | GAINS | COSTS | RECOGNITION | WINDOWED | FADING
LOSSES = {*COSTS, "log_loss", "window_log_loss", "fading_log_loss"}  # lower is better
LOSSES |= {"false_episodes", "false_episodes_per_day", "time_to_alert"}
LOSSES |= {"missed_drifts", "detection_delay", "false_alarms", "recovery_time"}
LOSSES |= {"members_per_drift", "members_per_new", "members_per_recurrence"}
# The other recognition measures are counts, of which neither more nor fewer is better.
RANKED_RECOGNITION = [name for name in RECOGNITION if name == "recognised" or name in LOSSES]


def heading(name: str) -> str:
    """A measure's title. A River metric goes by its own name."""
    return MEASURES.get(name, name)


def per_window(name: str) -> str:
    """The score, of those that each window has, that a measure pools or averages."""
    return name.removeprefix("window_").removeprefix("fading_")


def bounds(name: str) -> tuple[float, float]:
    """The least and the most that a measure can be."""
    score = per_window(name)
    if score in ("kappa", "mcc", "kappa_t", "kappa_m"):
        return -1 if score in ("kappa", "mcc") else -math.inf, 1
    if score in GAINS:
        return -1, 1
    if score in METRICS or score.endswith("_recall") or score in (*BUDGET, "recognised"):
        return 0, 1
    return 0 if name in MEASURES else -math.inf, math.inf


def show(name: str, value: float, low: float = math.nan, high: float = math.nan) -> str:
    """Write a value, with its interval if it has one; a dash if it is undefined."""
    if math.isnan(value):
        return "–"
    digits = 1 if name in RECOGNITION and name != "recognised" else 3 if abs(value) < 10 else 1
    if isinstance(value, int) or abs(value) >= 100:
        digits = 0
    write = f"{{:z,.{digits}f}}".format
    if math.isnan(low):
        return write(value)
    if write(high - value) == write(value - low):
        return f"{write(value)} ± {write(high - value)}"
    return f"{write(value)} [{write(low)}, {write(high)}]"
