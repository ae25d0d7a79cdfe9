"""The usual changes to a service's settings, as data that a log can hold."""

from typing import Any

from rbsrisea import checkpoint
from rbsrisea._base.learner import ChunkLearner

PARAMETERS = ("threshold", "positive", "label_delay", "value")
Edits = dict[str, dict[Any, Any]]


def _describe(service: Any) -> Edits:
    model = service._model
    parameters = model._get_params() if isinstance(model, ChunkLearner) else {}
    concepts = [each for each in getattr(model, "global_pool", ()) if hasattr(each, "pinned")]
    return {
        "service": service._settings._asdict(),
        "model": {name: parameters[name] for name in PARAMETERS if name in parameters},
        "names": {each.id: each.name for each in concepts},
        "pins": {each.id: each.pinned for each in concepts},
    }


def apply(service: Any, edits: Edits) -> None:
    with service.hold() as model:
        _edit_model(model, edits)
        service._configure(service._settings._replace(**edits["service"]))


def _edit_model(model: Any, edits: Edits) -> None:
    for name, value in edits["model"].items():
        setattr(model, name, value)
    for id, name in edits["names"].items():
        model.name_concept(id, name)
    for id, pinned in edits["pins"].items():
        if pinned is None:  # the concept is gone
            model.delete_concept(id)
        else:
            model.pin_concept(id, pinned)


class Watch:
    """Finds out what has changed in a service since this object was made."""

    def __init__(self, service: Any) -> None:
        self._service, self._before = service, _describe(service)
        self._model = checkpoint.dumps(service._model)

    def edits(self) -> Edits | None:
        """Give the changes, or None if there were others too, such as rows that were learned."""
        now = _describe(self._service)
        edits = {
            part: {key: now[part].get(key) for key in old if now[part].get(key) != old[key]}
            for part, old in self._before.items()
        }
        model = checkpoint.dumps(self._service._model)
        if model == self._model and not edits["model"]:
            return edits
        twin = checkpoint.loads(self._model, trusted=True)  # its pickles were made a moment ago
        _edit_model(twin, edits)
        return edits if _reloaded(checkpoint.dumps(twin)) == _reloaded(model) else None


def _reloaded(data: bytes) -> bytes:
    """Equal models can differ in their bytes, by which of their values are one object."""
    return checkpoint.dumps(checkpoint.loads(data, trusted=True))
