"""A table on its way through the loop."""

import numpy as np

from rbsrisea._native.struct import Struct, scratch


class Table(Struct):
    """Times are on the loop's clock. An array with no rows stands for its default."""

    starts: np.ndarray = scratch("i8", "starts")
    columns: np.ndarray = scratch("u4", "cells")
    values: np.ndarray = scratch("f8", "cells")
    times: np.ndarray = scratch("f8", "rows")
    steady: np.ndarray = scratch("f8", "rows")  # see `times.steady_times`
    keys: np.ndarray = scratch("i8", "keys")
    groups: np.ndarray = scratch("i8", "groups")  # the keys that the cooldown goes by
    weights: np.ndarray = scratch("f8", "weights")
    codes: np.ndarray = scratch("i8", "rows")  # `NO_CLASS` for a label that never comes
    waits: np.ndarray = scratch("f8", "rows")  # a label is due after its wait, …
    label_times: np.ndarray = scratch("f8", "rows")  # … and not before its time
    end: float = scratch(fill=-np.inf)  # the time up to which labels are given after the last row
    rows_wait: int = scratch()  # or else they are anonymous
    every: int = scratch(fill=1)
    n_before: int = scratch()  # the stream's rows, from which `every` counts
    calibrated: int = scratch(fill=1)

    row: int = scratch()  # the next one
    proba: np.ndarray = scratch("f8", "rows classes")
    chosen: np.ndarray = scratch("i8", "rows")
    n_turns: np.ndarray = scratch("i8", "rows")  # the queue's, at each row's answer
