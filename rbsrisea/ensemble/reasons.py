"""Why a row got its answer: the log-odds, split among the user's own features."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rbsrisea._base.params import require
from rbsrisea._loop.prompt import predict_row, predict_rows
from rbsrisea._loop.steps import AS_SERVED, LATER
from rbsrisea._schema import Rows
from rbsrisea.ensemble.concepts import _state as concepts
from rbsrisea.ensemble.concepts._fingerprint import trust
from rbsrisea.ensemble.concepts.concept import Concept
from rbsrisea.ensemble.ensemble import Ensemble
from rbsrisea.ensemble.output import _base
from rbsrisea.ensemble.output._output import INPUTS, LAST_LABEL, LEADER, ODDNESS, OTHER, RUN
from rbsrisea.ensemble.wording import STREAM, Wording

CONCEPT_INPUTS = {"votes": concepts.VOTES, "linear": concepts.LINEAR}
SURVEYED = 50  # remembered rows of each class, that importances are measured on
Shares = tuple[np.ndarray, np.ndarray]  # sources, and a line of class logits for each


@dataclasses.dataclass(frozen=True)
class Explanation:
    """`contributions` and `parts` add up to `log_odds`.

    Attributes
    ----------
    label, probability, log_odds
        The class that is explained, and its calibrated answer.
    contributions
        Each feature's share in log-odds, the highest first. Words, the calendar and an id's history
        count under the feature that they come from.
    parts
        The shares that aren't features: "class share" and "recent labels".
    reasons
        For each feature, what counted most about it, in words.
    """

    label: Any
    probability: float
    log_odds: float
    contributions: dict[Any, float]
    parts: dict[str, float]
    reasons: dict[Any, str]

    def top(self, n: int = 3) -> list[str]:
        """The reasons that speak most for the label."""
        return [self.reasons[name] for name, share in self.contributions.items() if share > 0][:n]

    def __str__(self) -> str:
        shares = [(share, self.reasons[name]) for name, share in self.contributions.items()]
        shares += [(share, name) for name, share in self.parts.items()]
        total = f"{self.log_odds:+7.2f}  log-odds of {self.label!r}: {self.probability:.2%}"
        return "\n".join([*(f"{share:+7.2f}  {text}" for share, text in shares), total])


def explain(
    ensemble: Ensemble, x: Mapping[Any, Any], label: Any, was_served: bool = False
) -> Explanation:
    """If the row `was_served`, it is the current example, and that answer is the one explained."""
    state, labels, example = ensemble.state, ensemble.labels, ensemble.state.example
    ensemble.drop_scores()  # the families read their working space, so it must be this row's
    if not was_served:
        predict_row(ensemble, x, calibrated=True)
    proba, chosen, n_classes = example.proba.copy(), example.chosen, example.n_classes
    if was_served:
        predict_rows(ensemble, ensemble.current_row(), True, AS_SERVED)
    codes = state.codes[: example.n_classes]
    learned = [labels.names[code] for code in codes.tolist()]
    if min(n_classes, len(learned)) < 2:
        raise ValueError("there is nothing to explain until two classes have been learned")
    if label is None:
        is_two = len(learned) == 2 and ensemble.threshold.code >= 0
        label = labels.names[ensemble.threshold.code if is_two else chosen]
    require("label", label, label in learned, f"one of the classes {learned}")
    # The log-odds rise with the label's logit, and fall with each other's by its share of the rest.
    others, rank = np.maximum(proba[codes], 1e-300), learned.index(label)
    own, others[rank] = others[rank], 0
    log_odds, direction = math.log(own / others.sum()), -others / others.sum()
    direction[rank] = 1
    inputs = state.example.inputs[:, : len(learned)] @ direction
    weights = state.output.blend.coefficients[: len(INPUTS)]
    recent = float((weights * inputs)[LAST_LABEL : RUN + 1].sum())
    sources, logits = map(np.concatenate, zip(*_shares(ensemble, direction, inputs), strict=True))
    shares = logits @ direction
    if not math.isnan(example.base_score):
        kept, own_share = _base.split(state.output.base)
        sources, recent = np.append(sources, state.reader.base_column), kept * recent
        shares = np.append(kept * shares, direction[1] * own_share)
    sources, places = np.unique(sources, return_inverse=True)
    shares = np.bincount(places, shares, len(sources))
    contributions, reasons = Wording(ensemble, x, rank).sum_up(sources.tolist(), shares.tolist())
    recent += contributions.pop(STREAM, 0.0)
    parts = {
        "class share": log_odds - recent - sum(contributions.values()),
        "recent labels": recent,
    }
    ordered = dict(sorted(contributions.items(), key=lambda pair: -pair[1]))
    return Explanation(label, float(own), log_odds, ordered, parts, reasons)


def _shares(ensemble: Ensemble, direction: np.ndarray, inputs: np.ndarray) -> Iterator[Shares]:
    state, tracker = ensemble.state, ensemble.state.tracker
    weights = dict(zip(INPUTS, state.output.blend.coefficients.tolist(), strict=False))
    for place, chances in _chances(ensemble).items():
        voters = [(ensemble.pool.concepts[at], chance) for at, chance in chances if chance > 0.01]
        # The floor for wrong labels caps a concept's evidence, so its members' shares shrink alike.
        evidence = sum(chance * _evidence(ensemble, each) @ direction for each, chance in voters)
        kept = min(max(inputs[place] / evidence, 0), 1) if abs(evidence) > 0.5 else 1.0
        for concept, chance in voters:
            for sources, logits in _of_concept(ensemble, concept):
                yield sources, weights[INPUTS[place]] * kept * chance * logits
    weights["mixture"] = weights["leader"] * tracker.candidates[concepts.RECENT].weight
    weights["mixture"] *= state.is_mixed
    yield from _of_stream(ensemble, weights)
    columns = tracker.columns[: tracker.size].astype(int)
    moments = tracker.scaler.columns[columns]
    squares = np.minimum(abs(tracker.dense[columns] - moments["mean"]) * moments["scale"], 1e3) ** 2
    oddness = weights["oddness"] * state.example.inputs[ODDNESS, : len(direction)]
    yield columns, np.outer(squares / max(squares.sum(), 1e-9), oddness)


def _chances(ensemble: Ensemble) -> dict[int, list[tuple[int, float]]]:
    """For the output's two inputs from concepts: each concept's place, and its part in it."""
    state, tracker = ensemble.state, ensemble.state.tracker
    if state.is_mixed:
        active = tracker.active[: tracker.n_active].tolist()
        return {LEADER: [(at, tracker.concepts[at].candidate.weight) for at in active]}
    (stay, leader, other), cued = state.output.outlooks[0].item(), trust(tracker)
    led = [(leader, (1 - cued) * stay), (tracker.vote, cued)]
    return {LEADER: led, OTHER: [(other, (1 - cued) * (1 - stay))]}


def _evidence(ensemble: Ensemble, concept: Concept) -> np.ndarray:
    tracker = ensemble.state.tracker
    logits = concept.state.candidate.scores[concepts.LOGITS] - tracker.shares.log_priors
    return logits[: tracker.n_classes]


def _of_stream(ensemble: Ensemble, weights: dict[str, float]) -> Iterator[Shares]:
    for family in ensemble.families:
        if weights.get(family.input):
            sources, logits = family.explain(ensemble.state, None)
            yield sources, weights[family.input] * logits


def _of_concept(ensemble: Ensemble, concept: Concept) -> Iterator[Shares]:
    for family in ensemble.families:
        if family.input in CONCEPT_INPUTS:
            sources, logits = family.explain(ensemble.state, concept)
            yield sources, concept.state.blend.coefficients[CONCEPT_INPUTS[family.input]] * logits


def importances(ensemble: Ensemble, concept: Concept) -> dict[Any, float]:
    """How far each feature moves the answers on a concept's own rows, with that concept leading."""
    schema, wording = ensemble.schema, Wording(ensemble, {}, 0)
    rows, labels = concept.state.memory.read(most=SURVEYED)
    # For each feature: its logit for each row's own class, and the mean of its logits by class.
    own: dict[Any, np.ndarray] = defaultdict(lambda: np.zeros(len(labels)))
    usual: dict[Any, np.ndarray] = defaultdict(lambda: np.zeros(ensemble.state.tracker.n_classes))
    for at, label in enumerate(labels.tolist()):
        sources, logits = _survey(ensemble, concept, rows.cut(at, at + 1))
        for source, line in zip(sources.tolist(), logits, strict=True):
            name = wording.feature(source)
            own[name][at] += line[label]
            usual[name] += line / len(labels)
    totals = dict.fromkeys([*(name for name, _ in schema.columns), *schema.ids], 0.0)
    totals |= {name: float(abs(own[name] - usual[name][labels]).sum()) for name in own}
    totals.pop(STREAM, None)
    whole = max(sum(totals.values()), 1e-30)
    return {name: totals[name] / whole for name in sorted(totals, key=lambda name: -totals[name])}


def _survey(ensemble: Ensemble, concept: Concept, row: Rows) -> Shares:
    """Split the logits that the concept and the stream's members give a stored row."""
    state = ensemble.state
    weights = dict(zip(INPUTS, state.output.blend.coefficients.tolist(), strict=False))
    ensemble.drop_scores()
    predict_rows(ensemble, row, True, LATER)
    shares = [*_of_stream(ensemble, weights)]
    ensemble.pool.proba(concept, row)
    shares += [
        (sources, weights["leader"] * own) for sources, own in _of_concept(ensemble, concept)
    ]
    sources, logits = map(np.concatenate, zip(*shares, strict=True))
    sources, places = np.unique(sources, return_inverse=True)
    totals = np.zeros((len(sources), logits.shape[1]))
    np.add.at(totals, places, logits - logits.mean(axis=1, keepdims=True))
    return sources, totals
