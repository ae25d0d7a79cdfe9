"""Turn the checks of a service's inputs into figures for each feature, and into warnings."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from rbsrisea._loop.gauges import MIN_ODD
from rbsrisea._loop.loop import Loop
from rbsrisea._loop.watch import (
    FIRST_ROW,
    LEVEL,
    MISSING,
    MIX,
    N_MARKS,
    SIZE,
    WINDOW,
    Watch,
    longest_silence,
)

KINDS = ("missing", "shift", "scores", "labels", "times", "store", "log")
MAX_NAMED = 10  # features in the warnings of one kind


def describe_inputs(loop: Loop) -> dict[Hashable, dict[str, float | None]]:
    """A number's shift is in standard deviations, and any other's is a share of its values."""
    found: dict[Hashable, dict[str, float | None]] = {}
    for watch in loop.queue.watches:
        for name, place in loop.watched.items():
            gauges, shift = watch.gauges[place], None
            deviation = math.sqrt(watch.past[place]["variance"])
            if deviation and gauges[LEVEL]["n_past"]:
                shift = float(gauges[LEVEL]["latest"] - watch.past[place]["mean"]) / deviation
            elif gauges[MIX]["n_past"]:
                shift = float(gauges[MIX]["latest"])
            if gauges[MISSING]["n_past"]:
                latest, usual = gauges[MISSING][["latest", "usual"]].item()
                shift = shift if latest < 1 else None
                found[name] = {"missing": latest, "usual_missing": usual, "shift": shift}
    return found


def find_warnings(loop: Loop, positive: Any) -> list[tuple[str, str]]:
    """Each warning's kind and sentence. Causes come before their effects."""
    found = []
    for watch in loop.queue.watches:
        found += [("missing", text) for text in _missing(watch, loop.watched)]
        found += [("shift", text) for text in _shifts(watch, loop.watched)]
        found += [("scores", text) for text in _scores(watch, loop.labels.names, positive)]
        if watch.silence > longest_silence(watch):
            text = (
                f"Labels have stopped: none has found its row in the last {watch.silence:,} rows."
            )
            found.append(("labels", text))
    return [*found, *_troubles(loop)]


def _missing(watch: Watch, places: dict[Hashable, int]) -> Iterator[str]:
    """A feature that is now always 0 counts too, since many sources write 0 for "missing"."""
    gauges, is_blank = watch.gauges[:, MISSING], watch.past["is_blank"] > 0
    is_lacking = gauges["n_odd"] >= MIN_ODD
    is_odd = is_lacking | (is_blank & _is_shifted(watch))
    names = [name for name, place in places.items() if is_odd[place]]
    known = [name for name, place in places.items() if gauges["n_past"][place]]
    if names and len(known) > 1 and is_blank[gauges["n_past"] > 0].all():
        how = "missing" if (gauges["latest"][gauges["n_past"] > 0] == 1).all() else "missing or 0"
        yield f"All features are {how} in the latest rows: {_listed(known)}."
        return
    for name in names[:MAX_NAMED]:
        share, usual = (f"{gauges[places[name]][key]:.0%}" for key in ("latest", "usual"))
        how = f"missing in {share} of the latest rows, and usually in {usual}"
        how = how if is_lacking[places[name]] else "missing or 0 in all of the latest rows"
        yield f"{_named(name)} is {how}."
    if rest := names[MAX_NAMED:]:
        yield f"More features are missing unusually often: {_listed(rest)}."


def _is_shifted(watch: Watch) -> np.ndarray:
    return np.any(watch.gauges["n_odd"][:, SIZE:] >= MIN_ODD, axis=1)


def _shifts(watch: Watch, places: dict[Hashable, int]) -> Iterator[str]:
    is_odd = watch.gauges["n_odd"] >= MIN_ODD
    is_shifted = _is_shifted(watch) & (watch.past["is_blank"] == 0)
    names = [name for name, place in places.items() if is_shifted[place]]
    for name in names[:MAX_NAMED]:
        place = places[name]
        _, size, level, mix = watch.gauges[place]
        if is_odd[place, SIZE]:
            change = size["latest"] - size["usual"]
            factor, way = math.exp(min(abs(change), 700)), "larger" if change > 0 else "smaller"
            how = f"are about {float(f'{factor:.2g}'):,.12g} times {way} than usual"
        elif is_odd[place, LEVEL]:
            way = "higher" if level["latest"] > level["usual"] else "lower"
            how = f"are far {way} than their usual mean of {level['usual']:,.6g}"
        else:
            how = f"are another mix than usual, by {mix['latest']:.0%} of the rows"
        yield f"{_named(name)} has shifted: its latest values {how}."
    if rest := names[MAX_NAMED:]:
        yield f"More features have shifted: {_listed(rest)}."


def _scores(watch: Watch, labels: list[Any], positive: Any) -> Iterator[str]:
    if watch.score[0]["n_odd"] >= MIN_ODD:
        label = positive if len(labels) == 2 else labels[0]
        sign = -1 if label == labels[0] else 1
        latest, usual = 1 / (
            1 + np.exp(sign * np.array(watch.score[0][["latest", "usual"]].item()))
        )
        yield (
            f"The served scores have shifted: the mean probability of {_named(label)} is "
            f"{latest:.1%} in the latest rows, and usually {usual:.1%}."
        )


def _troubles(loop: Loop) -> Iterator[tuple[str, str]]:
    """Warn of the loop's own counters that have risen in about the last 1,000 rows."""
    queue, n_earlier, n_rows, strays, expired = loop.queue, 0, loop.n_seen, 0, 0
    for watch in queue.watches:
        if (oldest := watch.n_rows // WINDOW + 1 - N_MARKS) > 0:
            n_earlier, n_rows = FIRST_ROW + oldest * WINDOW, watch.n_rows - oldest * WINDOW
            strays, expired = watch.marks[oldest % N_MARKS].item()
    n_strays, expected = queue.clock.n_strays - strays, strays * n_rows / max(n_earlier, 1)
    if n_strays > 2 * expected + 4 * math.sqrt(expected):
        text = (
            f"Stray times: {n_strays:,} of the last {n_rows:,} rows had a time far from the rest."
        )
        yield "times", text
    if queue.kept_share < 1 or queue.n_expired > expired:
        text = f"The store is full, at {queue.n_waiting:,} waiting rows, and keeps only a sample."
        yield "store", f"{text} Raise max_waiting or max_waiting_bytes."


def _named(name: Any) -> str:
    return repr(f"{name!s:.100}") if isinstance(name, str) else f"{name!s:.100}"


def _listed(names: list[Hashable]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" * (len(names) > MAX_NAMED)
    return ", ".join(map(_named, names[:MAX_NAMED])) + more
