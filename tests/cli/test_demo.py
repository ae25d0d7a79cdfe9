from pathlib import Path

from river import forest, imblearn

from rbsrisea import streams
from rbsrisea.cli.models import build_model
from rbsrisea.evaluate import prequential
from rbsrisea.evaluate.prepare import reseed


def test_the_demo_beats_the_forest_and_draws_it(command):
    ours, rival = command("demo", "--json").json["results"]
    assert ours["scores"]["gmean"] > rival["scores"]["gmean"] > 0.5
    assert ours["recognition"]["recognised"] > 0.5
    assert Path("rbsrisea-demo.png").read_bytes().startswith(b"\x89PNG")


def test_the_forest_is_rivers_own_at_even_shares():
    stream = streams.recipe("demo", n_samples=300)
    plain = imblearn.RandomOverSampler(forest.ARFClassifier(seed=1), {0: 0.5, 1: 0.5}, seed=1)
    named = reseed(build_model("OversampledARF"), 1)
    assert prequential(named, stream).scores == prequential(plain, stream).scores
