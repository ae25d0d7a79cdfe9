"""What happens to the model that is passed to `open`, where there is a checkpoint."""

import pytest

from rbsrisea import RBSRISEA
from rbsrisea.baselines import UCB
from rbsrisea.serving import Service


@pytest.fixture
def path(tmp_path, rows):
    model = RBSRISEA(threshold="5%", memory=500, seed=1)
    with Service.open(tmp_path / "model", model) as service:
        service.learn_many(*zip(*rows[:500], strict=True))
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("settings", "threshold"),
    [({"threshold": "20%"}, "20%"), ({"threshold": "balanced"}, "balanced"), ({"seed": 2}, "5%")],
)
def test_a_new_threshold_is_applied_and_one_left_out_stays(path, settings, threshold):
    with Service.open(path, RBSRISEA(**settings)) as service:
        assert (service.health()["threshold"], service.health()["n_learned"]) == (threshold, 500)
    with Service.open(path) as service:
        assert service.health()["threshold"] == threshold


def test_classes_can_be_declared_later(path):
    service = Service.open(path, RBSRISEA(classes=[False, True]))
    with service, pytest.raises(ValueError, match="not one of the classes"):
        service.learn({"a": 1}, 2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RBSRISEA(threshold="1%", memory=900), "memory is 500 in the checkpoint"),
        (RBSRISEA(classes=["a", "b"]), "classes is None"),
        (UCB(), "holds a RBSRISEA, not a UCB"),
    ],
)
def test_a_setting_that_cannot_change_is_refused(path, model, message):
    with pytest.raises(ValueError, match=message):
        Service.open(path, model)
    with Service.open(path) as service:
        assert service.health()["threshold"] == "5%"
