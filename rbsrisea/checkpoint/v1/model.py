"""`RBSRISEA` and its schema. The history of ids and the long memory start empty."""

from typing import Any

import numpy as np

from rbsrisea._loop.prompt import Batch
from rbsrisea._loop.steps import NO_WEIGHTS
from rbsrisea._schema import Labels, Schema
from rbsrisea.checkpoint.v1 import parts
from rbsrisea.ensemble import _history
from rbsrisea.ensemble.concepts.trial import Trial
from rbsrisea.ensemble.ensemble import Ensemble
from rbsrisea.ensemble.model import RBSRISEA

PARAMETERS = "model", "sampler", "chunk_size", "n_models", "beta", "max_concepts", "memory", "seed"


def upgrade_labels(labels: Labels, old: Any) -> None:
    labels.__setstate__({"codes": old.codes})


def upgrade_schema(schema: Schema, old: Any) -> None:
    """Its members were trained on these columns, the shared ones included, with 0 as a value."""
    Schema.__init__(schema, max_categories=256, shares=True)
    zeroed = dict.fromkeys(name for name, part in old.columns if part is None)
    schema.__setstate__({"columns": old.columns, "zeroed": zeroed, "legacy": True})


def upgrade_model(model: RBSRISEA, old: Any) -> None:
    model._given = ()
    RBSRISEA.__init__(model, **{name: getattr(old, name) for name in PARAMETERS})
    schema, labels, tracker = old._schema, old._labels, old._pool.tracker
    schema.__setstate__({"entities": model.entities, "text": model.text})
    ensemble = Ensemble(model._ensemble.settings, schema, labels, old.seed)
    model._schema, model._labels, model._ensemble = schema, labels, ensemble

    ensemble.state.tracker.chunk.due = tracker.chunk.due
    ensemble.edit(lambda: None)  # which makes room for that chunk
    ensemble.edit(lambda: _fill(ensemble, old))
    model.label_delay = old._label_delay
    ensemble.state.tracker.update(stay=tracker.past.stay, stay_new=tracker.past.stay_new)
    _fill_threshold(model, old._threshold, tracker.decision.cut)
    ensemble.tend()
    if old._held:
        rows, codes = old._held
        model._test_then_train(Batch(rows, codes, NO_WEIGHTS), rows.size, False)
    ensemble.state.heard_at, model._last_batch = ensemble.state.n_seen, old._batch
    ensemble.edit(ensemble._check)


def _fill(ensemble: Ensemble, old: Any) -> None:
    state, tracker, trainer = ensemble.state, old._pool.tracker, old._pool.trainer
    n_rows, n_classes = tracker.n_rows, tracker.n_classes
    ensemble.rng.bit_generator.state = trainer.rng.bit_generator.state
    ensemble.n_trained = trainer.n_trained
    state.update(n_seen=n_rows, n_labels=n_rows, heard_at=n_rows)
    state.ranks[:n_classes] = state.codes[:n_classes] = np.arange(n_classes)
    state.history.n_classes = n_classes
    _history._place_label_signals(state.history, _history.STREAM)
    parts.fill_tracker(state.tracker, tracker)
    parts.fill_output(state, tracker)
    concepts = {each: parts.add_concept(ensemble, each) for each in old._pool.concepts}
    parts.fill_weights(state.tracker, tracker)
    _fill_recognition(ensemble, old._recogniser, concepts)


def _fill_recognition(ensemble: Ensemble, old: Any, concepts: dict[Any, Any]) -> None:
    recogniser, announcer = ensemble.recogniser, ensemble.announcer
    recogniser.current = current = concepts.get(old.current)
    vars(recogniser.stretches).update(vars(old.stretches))
    if current and current.id is None:
        recogniser.trial = Trial(current, [concepts[rival] for rival, _ in old.rivals])
        recogniser.trial.rivals = [(concepts[rival], lead) for rival, lead in old.rivals]
    announcer.events.extend(old.events)
    announcer.n_events, announcer.n_concepts = old.n_events, old.n_concepts
    for concept in concepts.values():
        if concept.id is not None and concept.id == old.announced:
            announcer.announced, ensemble.state.announced = concept, concept.state.key


def _fill_threshold(model: RBSRISEA, old: Any, cut: float) -> None:
    for name in ("rarer", "settled", "fitted_at", "warnings"):
        setattr(model._ensemble.threshold, name, getattr(old, name))
    model.threshold, model.positive = old.rule, old.named
    model._ensemble.state.alerts.update(cut=cut, surplus=old.excess)
