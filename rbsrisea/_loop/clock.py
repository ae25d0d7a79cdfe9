"""The time that the rows agree on. A few rows with wrong times don't move it.

A small step forward is believed at once. A longer one needs witnesses: rows that are all ahead of
the clock, one after another. So a real gap moves the clock a few rows late, and a wrong date never.
"""

import numpy as np

from rbsrisea._loop.delays import quantile
from rbsrisea._native.jit import inner
from rbsrisea._native.struct import Struct, array, scalar

# Distances are in paces. A pace is the usual time from one row to the next.
STRIDE = 20  # that one witness is enough for
FAR = 100  # behind, past which a row is a stray and not just late
MAX_WITNESSES = 20
MAX_DISSENTERS = 200  # rows far behind, one after another, that turn any clock back
LAP = 32  # rows over which the pace is measured
N_LAPS = 7


class Clock(Struct):
    """`latest` is on the rows' own scale. `now` measures waits, and so never runs backwards."""

    latest: float = scalar(-np.inf)
    now: float = scalar(-np.inf)
    offset: float = scalar(0.0)  # how far `latest` has been turned back
    n_rows: int = scalar()
    n_strays: int = scalar()
    moved_at: int = scalar()  # the rows that had come when `latest` last changed, …
    leapt_at: int = scalar()  # … and when the witnesses of its last far move began

    n_ahead: int = scalar()  # the latest rows that were ahead, and not yet believed
    last_ahead: float = scalar(0.0)
    n_behind: int = scalar()  # the latest rows that were far behind, and their range
    lowest: float = scalar(0.0)
    highest: float = scalar(0.0)

    pace: float = scalar(0.0)  # the median over the last laps
    paces: np.ndarray = array("f8", str(N_LAPS))
    n_laps: int = scalar(limit="count")
    lap_time: float = scalar(-np.inf)
    lap_row: int = scalar()


@inner
def believes(clock: Clock, time: float) -> bool:
    """Whether one row is enough to move the clock on to a time."""
    return _witnesses(clock, time) == 1


@inner
def _witnesses(clock: Clock, time: float) -> int:
    most = min(MAX_WITNESSES, 1 + clock.n_rows // 4)  # a young clock has little to go by
    if time <= clock.latest:
        return 1
    return int(min(1 + (time - clock.latest) / (STRIDE * clock.pace), most))


@inner
def tick(clock: Clock, time: float, is_trusted: bool) -> int:
    """Take a row's time. Return how many rows before it were ahead of the clock, and right."""
    n_witnesses = 0
    if not (is_trusted or believes(clock, time)):
        # The lower of two times, in case the last witness is a stray.
        agreed = min(time, clock.last_ahead) if clock.n_ahead else time
        clock.n_ahead, clock.last_ahead, clock.n_behind = clock.n_ahead + 1, time, 0
        if clock.n_ahead >= _witnesses(clock, agreed):
            n_witnesses, clock.n_ahead = clock.n_ahead - 1, 0
            move(clock, time if time - agreed < STRIDE * clock.pace else agreed, n_witnesses)
    elif clock.latest - time > FAR * clock.pace * (clock.n_laps > 2):  # a leap may fill a first lap
        _fall_behind(clock, time)
    else:
        clock.n_strays += clock.n_ahead
        clock.n_ahead = clock.n_behind = 0
        move(clock, time, 0)
    clock.n_rows += 1
    return n_witnesses


@inner
def _fall_behind(clock: Clock, time: float) -> None:
    """Turn back once more rows disagree than have come since the last leap, if they agree."""
    clock.lowest = min(clock.lowest, time) if clock.n_behind else time
    clock.highest = max(clock.highest, time) if clock.n_behind else time
    n_agreed = clock.n_rows - clock.n_behind - clock.leapt_at
    clock.n_behind += 1
    clock.n_strays += 1
    if clock.n_behind >= min(n_agreed, MAX_DISSENTERS):
        if clock.latest - clock.highest > 4 * (clock.highest - clock.lowest):
            clock.latest, clock.offset, clock.n_ahead = time, clock.now - time, 0
            clock.lap_time, clock.lap_row = time, clock.n_rows
            clock.moved_at, clock.leapt_at = clock.n_rows, clock.n_rows + 1 - clock.n_behind
        clock.n_behind = 0


@inner
def move(clock: Clock, time: float, n_witnesses: int) -> None:
    """Go on to a time that is known to be right."""
    step = time - clock.latest
    if step <= 0:
        return
    if step > FAR * clock.pace:
        clock.leapt_at = clock.n_rows - n_witnesses
    if 2 * step > clock.offset:  # it returns to where it was turned back from, so no wait passes
        clock.offset = max(clock.offset - step, 0.0)
    clock.latest, clock.now, clock.moved_at = (
        time,
        max(clock.now, time + clock.offset),
        clock.n_rows - n_witnesses,
    )
    n_rows = clock.n_rows - clock.lap_row
    if clock.lap_time == -np.inf:
        clock.lap_time, clock.lap_row = time, clock.n_rows
    elif n_rows >= min(LAP, 1 + clock.n_rows // 4):
        clock.paces[clock.n_laps % N_LAPS] = (time - clock.lap_time) / n_rows
        clock.n_laps, clock.lap_time, clock.lap_row = clock.n_laps + 1, time, clock.n_rows
        clock.pace = quantile(clock.paces[: min(clock.n_laps, N_LAPS)], 0.5)


@inner
def lead(clock: Clock) -> float:
    """The time that has probably passed while the clock stood, as it does on plain dates."""
    return max(clock.n_rows - 1 - clock.moved_at, 0) * clock.pace
