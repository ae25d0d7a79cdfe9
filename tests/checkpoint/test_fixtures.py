"""Checkpoints of every format version still open. scripts/checkpoint_fixtures.py writes them."""

import json
from pathlib import Path

import numpy as np
import pytest

from rbsrisea import checkpoint
from rbsrisea.serving import Service

FIXTURES = Path(__file__).parent / "fixtures"


def test_every_version_has_fixtures():
    versions = {path.parent.name for path in FIXTURES.glob("*/RBSRISEA.ckpt")}
    assert versions == {f"v{version + 1}" for version in range(checkpoint.VERSION)}


def fields(thing):
    """The attributes of a model and of its direct parts."""
    parts = {name: vars(part) for name, part in vars(thing).items() if hasattr(part, "__dict__")}
    return {*vars(thing), *((name, field) for name, part in parts.items() for field in part)}


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.ckpt")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_fixture_opens_whole_and_predicts_as_when_saved(path):
    saved = json.loads((path.parent / "expected.json").read_text())
    probes, expected = saved["probes"], saved["models"][path.stem]
    model = checkpoint.load(path)
    assert type(model).__name__ == path.stem
    if isinstance(service := model, Service):
        assert fields(service) >= fields(Service())
        assert [service.health()[name] for name in ("n_waiting", "label_delay")] == [20, 20]
        with service.hold() as model:
            pass
    assert fields(model) >= fields(model.clone())
    assert (model.n_learned, model.n_members) == (expected["n_learned"], expected["n_members"])
    assert [list(event) for event in getattr(model, "events", [])] == (expected["events"] or [])
    proba = [[*model.predict_proba_one(x, calibrated=True).values()] for x in probes]
    # Format 1 held a few inputs of RBSRISEA's output that it no longer has.
    is_migrated = path.parent.name == "v1" and hasattr(model, "class_shares")
    np.testing.assert_allclose(proba, expected["proba"], atol=0.05 if is_migrated else 1e-4)

    trained = model.n_trained
    model.learn_many(probes * 40, ["rare", "usual", "usual", "usual"] * 80)
    assert model.n_trained > trained
