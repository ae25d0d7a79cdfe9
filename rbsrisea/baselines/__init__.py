"""Published chunk ensembles to compare with.

All take `model` (a River or scikit-learn classifier; by default a CART tree), `chunk_size` and
`seed`. A chunk's most frequent class is its majority, and every other class is a minority.
"""

from rbsrisea.baselines.cds import LearnCDS
from rbsrisea.baselines.nie import LearnNIE
from rbsrisea.baselines.nse import LearnNSE
from rbsrisea.baselines.rea import REA
from rbsrisea.baselines.sea import SEA
from rbsrisea.baselines.sera import SERA
from rbsrisea.baselines.ucb import UCB

__all__ = ["REA", "SEA", "SERA", "UCB", "LearnCDS", "LearnNIE", "LearnNSE"]
