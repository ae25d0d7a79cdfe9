"""What release 0.1.0 saved opens, with nothing lost. `expected.json` holds what it answered."""

import datetime as dt
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from rbsrisea import RBSRISEA, checkpoint
from rbsrisea.serving import KeyedService, Service

FOLDER = Path(__file__).parent / "fixtures" / "v1" / "more"
CASES = json.loads((FOLDER / "expected.json").read_text())


def timed(x):
    return x | {"at": dt.datetime.fromisoformat(x["at"])} if "at" in x else x


def as_id(id):
    return tuple(id) if isinstance(id, list) else id


def opened(name):
    """A case's model, and its service if it has one."""
    case = CASES[name]
    path = FOLDER / case["file"]
    if "key" in case:
        saved = (checkpoint.load(file) for file in sorted(path.iterdir()))
        found = next(service for service in saved if service.name == case["key"])
    else:
        found = checkpoint.load(path, case["trusted"])
    if "latest" in case:
        found, latest = found
        assert latest == pd.Timestamp(case["latest"])
    if not isinstance(found, Service):
        return found, None
    with found.hold() as model:
        return model, found


@pytest.mark.parametrize("name", CASES)
def test_nothing_stored_is_lost(name):
    case, (model, service) = CASES[name], opened(name)
    assert model.classes == case["classes"]
    assert (model.n_learned, model.n_members) == (case["n_learned"], case["n_members"])
    if service:
        assert service.health()["n_waiting"] == len(case["waiting"])
    if isinstance(model, RBSRISEA):
        assert [list(event) for event in model.events] == case["events"]
        concepts = [[c.id, c.n_members, c.n_rows, c.n_remembered] for c in model.global_pool]
        assert concepts == case["concepts"]
        assert bool(model._ensemble.recogniser.trial) == case["on_trial"]


@pytest.mark.parametrize("name", CASES)
def test_it_predicts_closely_as_it_did(name):
    case, (model, _) = CASES[name], opened(name)
    for x, expected in zip(case["probes"], case["proba"], strict=True):
        found = model.predict_proba_one(timed(x), calibrated=True)
        assert found == pytest.approx(expected, abs=0.1)


def precision(name, seed):
    case, (model, service) = CASES[name], opened(name)
    if isinstance(model, RBSRISEA):
        model._ensemble.reseed(seed)
    else:
        model.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
    for waiting in case["waiting"]:
        assert service.label(as_id(waiting["id"]), waiting["label"])
    rows = [timed(x) for x in case["rows"]]
    twin = checkpoint.loads(checkpoint.dumps(model), case["trusted"]) if seed == 0 else None
    proba, _ = model.test_then_train(rows, case["labels"], calibrated=True)
    if twin is not None:
        assert np.array_equal(twin.test_then_train(rows, case["labels"], calibrated=True)[0], proba)
    hits, scores = np.array(case["labels"]) == "rare", proba[:, model.classes.index("rare")]
    return average_precision_score(hits, scores)


@pytest.mark.parametrize("name", CASES)
def test_they_go_on_learning_as_well_and_save_again(name):
    """These models are so small that a seed moves a score by 0.2. So both sides are means of 40."""
    expected = json.loads((FOLDER / "mean_precision.json").read_text())[name]
    assert np.mean([precision(name, seed) for seed in range(40)]) > expected - 0.05


def test_a_keyed_folder_takes_the_labels_of_its_waiting_rows(tmp_path):
    with KeyedService(shutil.copytree(FOLDER / "keyed", tmp_path / "keyed")) as keyed:
        for case in (CASES["keyed_north"], CASES["keyed_south"]):
            assert all(keyed.label(case["key"], w["id"], w["label"]) for w in case["waiting"])


def test_a_services_settings_and_recent_scores_are_kept():
    model, service = opened("alerting_service")
    health = service.health()
    assert model.threshold.endswith("%")
    assert health["observed_delay"] == len(CASES["alerting_service"]["waiting"])
    assert model.clone().label_delay is None  # it was measured, not set
    assert service._loop.queue.outcomes.count > 300


def test_held_labels_are_still_held():
    model = checkpoint.load(FOLDER.parent / "RBSRISEA.ckpt")
    assert model.n_learned == 1_527
    model.flush()
    assert model.n_learned == 1_530


@pytest.mark.parametrize("n_later", [0, 200])
def test_forget_finds_old_rows_by_their_category(n_later):
    case, (model, _) = CASES["on_trial"], opened("on_trial")
    model.learn_many([timed(x) for x in case["rows"][:n_later]], case["labels"][:n_later])
    model.flush()
    column = model._schema.columns["c", "up"]

    def remembered():
        memories = (concept.state.memory for concept in model._ensemble.pool.concepts)
        return np.concatenate([memory.read()[0].holding(column) for memory in memories])

    before = remembered()
    assert model.forget("c", "up") >= before.sum() > 100
    assert not remembered().any()
    assert len(remembered()) == len(before) - before.sum()


def test_models_inside_pickled_objects_open_too():
    expected = json.loads((FOLDER.parent / "nested" / "expected.json").read_text())
    pipeline, rival, wrapper = checkpoint.load(FOLDER.parent / "nested" / "models.bin", True)
    for x, ours, theirs, third in zip(*expected.values(), strict=True):
        assert pipeline.predict_proba_one(x)[True] == pytest.approx(ours, abs=0.05)
        assert rival.predict_proba_one(x)[True] == pytest.approx(theirs)
        assert wrapper.predict_proba([[*x.values()]])[0, 1] == pytest.approx(third, abs=0.05)
        pipeline.clone().learn_one(x, True)
    pipeline.learn_one(expected["probes"][0], True)
    assert pipeline[-1].n_learned == 401
