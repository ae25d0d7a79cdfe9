import pytest
from river import naive_bayes

from rbsrisea import streams
from rbsrisea.baselines import UCB
from rbsrisea.evaluate import compare
from rbsrisea.original import OriginalRBSRISEA


@pytest.fixture(scope="package")
def comparison():
    """Models and streams whose names mean something to HTML, Matplotlib, LaTeX or a spreadsheet."""
    models = {
        "<b>x</b>": OriginalRBSRISEA(chunk_size=100),
        "_$a_b^$": UCB(chunk_size=100),
        "=1|2": naive_bayes.GaussianNB(),
        "broken": lambda seed: 1 / 0,
    }
    stream = streams.recipe("demo", n_samples=600, stretch=200)
    rows = [(x, "<i>yes</i>" if y else "no") for x, y in stream]
    return compare(models, {"[red]": stream, "../100%": rows}, seeds=2)
