"""All that kernels know of a model. Each part's state is declared beside its kernels."""

import numpy as np

from rbsrisea._loop.alerts import Alerts
from rbsrisea._loop.example import Example
from rbsrisea._loop.outcomes import Outcomes
from rbsrisea._native.struct import Struct, array, link, scalar, scratch
from rbsrisea._schema.cells import Reader
from rbsrisea.ensemble._history import History
from rbsrisea.ensemble._silence import Silence
from rbsrisea.ensemble.concepts._state import Tracker
from rbsrisea.ensemble.members._boosted import Boosted
from rbsrisea.ensemble.members._wide import Wide
from rbsrisea.ensemble.output._output import Output


class State(Struct):
    """Inside, a class goes by its rank: the order in which the classes' labels first arrived.

    A label's code won't do, since a batch gives codes to labels that have yet to arrive.
    """

    tracker: Tracker = link(Tracker)
    history: History = link(History)
    silence: Silence = link(Silence)
    wide: Wide = link(Wide)
    boosted: Boosted = link(Boosted)
    output: Output = link(Output)
    alerts: Alerts = link(Alerts)
    outcomes: Outcomes = link(Outcomes)
    ranks: np.ndarray = array("i1", "classes", -1, below="classes")  # by code
    codes: np.ndarray = array("i1", "classes", -1, below="classes")  # by rank
    n_seen: int = scalar(limit="count")
    n_labels: int = scalar(limit="count")  # that have arrived; some may not have had their turn
    heard_at: int = scalar(limit="count")  # the rows seen when a label last arrived
    mean_weight: float = scalar(1.0)  # the unit of the rows' weights: that of the first
    now: float = scalar(np.nan)  # the latest row's clock
    follows_delay: int = scalar(1)  # 0 once the user has set it
    announced: int = scalar(-1)  # the key of the concept that was last announced
    cued: int = scalar()  # whether the inputs now call for an announcement

    reader: Reader = link(Reader, saved=False)
    example: Example = link(Example, saved=False)
    room: int = scratch(fill=-1)  # the reader's `first_id` when room was last made
    # The members' working space holds the scores of one row. `_steps.is_scored` says of which.
    n_edits: int = scratch()
    scored_serial: int = scratch(fill=-1)
    scored_revision: int = scratch()
    scored_silence: int = scratch()
    scored_moment: int = scratch()
    is_mixed: int = scratch()
