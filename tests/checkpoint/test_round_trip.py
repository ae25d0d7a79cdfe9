import collections
import copy
import datetime as dt
import decimal
import enum
import fractions
import pickle
import subprocess
import sys
import types
import uuid

import envelopes
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from river.naive_bayes import GaussianNB
from sklearn.linear_model import LogisticRegression

import rbsrisea
from rbsrisea import RBSRISEA, OriginalRBSRISEA, baselines, sampling
from rbsrisea._loop.loop import Loop
from rbsrisea.checkpoint import CheckpointError, dumps, loads
from rbsrisea.checkpoint.classes import PLACES, class_named, name_of
from rbsrisea.ensemble import _workspace
from rbsrisea.ensemble.output import _output
from rbsrisea.serving import Service

PUBLISHED = ["REA", "SEA", "SERA", "UCB", "LearnCDS", "LearnNIE", "LearnNSE"]
MODELS = [RBSRISEA, OriginalRBSRISEA, *(getattr(baselines, name) for name in PUBLISHED)]
COPIES = {
    "checkpoint": lambda model: loads(dumps(model)),
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "deepcopy": copy.deepcopy,
}


def stream(n_rows, stretch=500):
    X = np.random.default_rng(0).random((n_rows, 4))
    y = X[np.arange(n_rows), np.arange(n_rows) // stretch % 3] > 0.8
    X[::7, 3] = np.nan
    return X, y


def assert_same_future(model, other, X, y, delay=0):
    ours, theirs = (each.test_then_train(X, y, delay, calibrated=True) for each in (model, other))
    np.testing.assert_array_equal(ours[0], theirs[0])
    np.testing.assert_array_equal(ours[1], theirs[1])


@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize("kind", MODELS)
def test_every_model_continues_from_mid_chunk_with_labels_held_back(kind, how):
    X, y = stream(330)
    model = kind(chunk_size=50, seed=1)
    model.test_then_train(X[:177], y[:177], delay=5)
    assert_same_future(model, COPIES[how](model), X[177:], y[177:], delay=5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_concepts": 2, "threshold": "5%"},
        {"label_delay": 30, "threshold": "f1"},
        {"beta": 0.3, "memory": 0, "max_concepts": 3},
        {"sampler": sampling.RandomBalance(), "memory": 200},
    ],
    ids=str,
)
def test_saving_at_any_row_changes_nothing(settings):
    X, y = stream(3_500)
    steady, restarted = RBSRISEA(**settings, seed=1), RBSRISEA(**settings, seed=1)
    cuts = np.sort(np.random.default_rng(1).integers(len(y), size=40))
    for rows in np.split(np.arange(len(y)), [0, 1, *cuts]):
        restarted = loads(dumps(restarted))
        assert_same_future(steady, restarted, X[rows], y[rows])
    assert steady.events == restarted.events
    assert steady.n_events > 2


def test_every_model_and_sampler_continues_bit_for_bit_in_another_process(tmp_path):
    X, y = stream(2_500)
    models = [kind(seed=1) for kind in MODELS]
    for name in sampling.__all__:
        sampler = getattr(sampling, name)()
        sampler.fit_resample(X[:50], y[:50])  # what it knows of this table must not need pickle
        models += [RBSRISEA(sampler=sampler, memory=200, seed=1)]
        models += [OriginalRBSRISEA(sampler=sampler, seed=1)]
    for at, model in enumerate(models):
        model.learn_many(X[:1_234], y[:1_234])
        rbsrisea.save(model, tmp_path / f"{at}.ckpt")
    np.savez(tmp_path / "rest", X=X[1_234:], y=y[1_234:])
    code = (
        "import numpy as np, rbsrisea;"
        f"models = [rbsrisea.load(f'{{at}}.ckpt') for at in range({len(models)})];"
        "np.save('proba', [model.test_then_train(**np.load('rest.npz'))[0] for model in models])"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    for model, proba in zip(models, np.load(tmp_path / "proba.npy"), strict=True):
        assert proba.tobytes() == model.test_then_train(X[1_234:], y[1_234:])[0].tobytes(), model


@pytest.fixture
def verdicts(monkeypatch):
    """A user's module of enums."""
    module = types.ModuleType("verdicts")
    module.Plain = enum.Enum("Plain", ["GOOD", "BAD"], module="verdicts")
    module.Text = enum.StrEnum("Text", ["GOOD", "BAD"], module="verdicts")
    module.Number = enum.IntEnum("Number", ["GOOD", "BAD"], module="verdicts")
    monkeypatch.setitem(sys.modules, "verdicts", module)
    return module


PAIRS = [
    (False, True),
    (-1, 2**70),
    (0.5, 1.5),
    ("naïve\n", "\ud800"),
    (b"a", b"\xff"),
    (np.True_, np.False_),
    (np.int8(1), np.uint64(2**63)),
    (np.float32(0.1), np.float64(0.2)),
    (np.str_("a"), np.str_("bc")),
    (np.datetime64("2020-01-01"), np.datetime64("2020-01-02T10:00")),
    (("a", 1), ("a", (2, None))),
    (frozenset({1}), frozenset({2, 3})),
    (dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 5, tzinfo=dt.UTC)),
    (dt.time(3, 4), dt.timedelta(-1, 5, 7)),
    (decimal.Decimal("0.10"), fractions.Fraction(1, 3)),
    (uuid.UUID(int=1), uuid.UUID(int=2)),
    (pd.Timestamp("2020-01-01 00:00:00.000000001", tz="Europe/Paris"), pd.Timedelta(-5, "ns")),
    (pd.Interval(0, 1.5), pd.Interval(1, 2, "both")),
    "Plain",
    "Text",
    "Number",
]


@pytest.mark.parametrize("pair", PAIRS, ids=ascii)
def test_labels_and_names_come_back_as_they_were_without_pickle(pair, verdicts):
    first, second = getattr(verdicts, pair) if isinstance(pair, str) else pair
    model = RBSRISEA(seed=1)
    for row in range(30):
        model.learn_one({first: row % 3, second: "text"}, second if row % 3 else first)
    loaded = loads(dumps(model))
    assert [(type(c), c) for c in loaded.classes] == [(type(c), c) for c in model.classes]
    assert loaded.predict_proba_one({first: 0}) == model.predict_proba_one({first: 0})
    assert loaded.predict_proba_one({first: 0}) != loaded.predict_proba_one({first: 2})


def test_an_enum_is_looked_up_and_never_imported(verdicts, monkeypatch, tmp_path):
    data = dumps([verdicts.Plain.BAD])
    (tmp_path / "verdicts.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "verdicts")
    with pytest.raises(CheckpointError, match=r"verdicts\.Plain\.BAD.*import its module"):
        loads(data)


def test_shared_parts_stay_shared():
    array, loop = np.arange(3), []
    loop.append({"loop": loop})
    a, b, again = loads(dumps([{"x": array}, collections.deque([array], 2), loop]))
    assert a["x"] is b[0]
    assert b.maxlen == 2
    assert again[0]["loop"] is again


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3).T,
        np.arange(12).reshape(3, 4)[::2, 1:],
        np.zeros((0, 3), "f4"),
        np.array(5, ">i2"),
        np.array([(1.5, [1, 2])], [("cut", "f8"), ("children", "i4", 2)]),
    ],
)
def test_arrays_keep_their_type_and_layout(array):
    loaded = loads(dumps(array))
    np.testing.assert_array_equal(loaded, array, strict=True)
    assert loaded.flags.writeable
    assert loaded.flags.fnc == array.flags.fnc


def test_gaps_and_infinities_are_kept():
    values = [float("nan"), -float("inf"), -0.0, pd.NA, pd.NaT, None]
    assert repr(loads(dumps(values))) == repr(values)


@pytest.mark.parametrize("kind", [RBSRISEA, OriginalRBSRISEA])
@pytest.mark.parametrize(
    "part", [{"model": LogisticRegression()}, {"model": GaussianNB()}, {"sampler": SMOTE()}]
)
def test_a_users_own_part_needs_trust(kind, part):
    X, y = stream(200)
    model = kind(**part, chunk_size=50, seed=1)
    model.learn_many(X[:120], y[:120])
    data = dumps(model)
    with pytest.raises(CheckpointError, match=rf"{type(*part.values()).__name__}.*trusted=True"):
        loads(data)
    assert_same_future(model, loads(data, trusted=True), X[120:], y[120:])


@pytest.mark.parametrize("kind", [*MODELS, baselines.Retrained])
def test_no_private_name_and_no_working_space_is_saved(kind):
    X, y = stream(330)
    model = kind(GaussianNB(), seed=1) if kind is not baselines.Retrained else kind(None, 100)
    model.test_then_train(X, y, delay=5)
    before = dumps(model)
    model.predict_proba_many(X[:200])
    assert dumps(model) == before
    nodes = envelopes.unseal(dumps([model, Loop(model), Service()]))[0]["nodes"]
    names = {name for node in nodes if node[0] == "object" for name in node[2::2]}
    assert {"schema", "labels"} < names
    assert not [name for name in names if name.startswith("_")]


def test_a_field_or_attribute_that_a_file_lacks_takes_its_default():
    model = RBSRISEA(seed=1)
    model.learn_many(*stream(700))
    for concept in model._ensemble.pool.concepts:
        concept.pinned = True
    index, arrays, _ = envelopes.unseal(dumps(model))
    lacking = {"Concept": ["pinned"], "Tracker": ["scans"], "ConceptState": ["fingerprint"]}
    lacking |= {"State": ["wide"]}
    for node in index["nodes"]:
        for name in lacking.get(node[1], []) if node[0] == "object" else []:
            del node[node.index(name) : node.index(name) + 2]
    loaded = loads(envelopes.seal(index, [bytes(arrays)], b""))
    state, (concept, *_) = loaded._ensemble.state, loaded.global_pool
    assert not concept.pinned and state.tracker.scans == 0
    assert len(concept.state.fingerprint) and not concept.state.fingerprint["count"].any()
    assert state.wide.weights.size and not state.wide.weights.any()
    loaded.learn_many(*stream(700))
    loaded.learn_one({"new": 1.0}, True)


@pytest.mark.parametrize("name", PLACES)
def test_each_listed_class_is_where_the_table_says(name):
    assert name_of(class_named(name)) == name


def test_a_checkpoint_opens_after_an_input_is_appended_to_the_blend(monkeypatch):
    X, y = stream(1_400)
    rows = [dict(enumerate(x)) for x in X.tolist()]

    def serve(service, start, stop):
        answers = []
        for at in range(start, stop):
            answers.append(service.predict(rows[at], id=at)[1].get(True, 0))
            assert at < 30 or service.label(at - 30, bool(y[at - 30]))
        return answers

    service = Service(RBSRISEA(seed=1))
    serve(service, 0, 930)  # to mid-chunk, with rows that wait
    saved, expected = dumps(service), serve(service, 930, 1_400)
    inputs = (*_output.INPUTS, "new")
    for module in (_output, _workspace):
        monkeypatch.setattr(module, "INPUTS", inputs)
    monkeypatch.setattr(_workspace, "system", _workspace.system.__wrapped__)  # it is cached by size
    wider = loads(saved)
    assert wider._model._ensemble.state.output.blend.n_inputs == len(inputs)
    assert serve(wider, 930, 1_400) == pytest.approx(expected, abs=1e-6)
