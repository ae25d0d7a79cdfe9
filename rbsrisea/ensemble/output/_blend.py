"""Calibration: a logistic model over a few scores, refitted by one Newton step a chunk."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from rbsrisea._native.jit import dot, inner, total
from rbsrisea._native.struct import Struct, array, scalar


class Blend(Struct):
    """Its coefficients are a weight for each input, then an intercept for each class."""

    n_inputs: int = scalar(limit="coefficients")
    ridge: float = scalar(1.0)  # ties the weights to their anchors
    intercept_ridge: float = scalar(1.0)
    kept: float = scalar(1.0)  # how slowly what it has learned ages
    coefficients: np.ndarray = array("f8", "coefficients")
    anchors: np.ndarray = array("f8", "coefficients")
    curvature: np.ndarray = array("f8", "coefficients coefficients")
    gradients: np.ndarray = array("f4", "coefficients chunk")  # of each row's log-likelihood

    def start(
        self, weights: Sequence[float], ridge: float, intercept_ridge: float, kept: float
    ) -> Self:
        self.update(n_inputs=len(weights), ridge=ridge, intercept_ridge=intercept_ridge, kept=kept)
        self.make_room(0)
        self.coefficients[:] = self.anchors[:] = weights
        return self

    def anchor(self, weights: Sequence[float], ridge: float) -> None:
        """Change the prior. Each weight moves to where it would be, had that held all along."""
        n = self.n_inputs
        known, own, anchors = self.curvature.diagonal()[:n], self.coefficients[:n], self.anchors[:n]
        learned = own * known + (own - anchors) * self.ridge
        self.ridge, anchors[:] = ridge, weights
        own[:] = (learned + ridge * anchors) / (known + ridge)

    def widen(self, n_inputs: int) -> None:
        """Give the inputs that a checkpoint lacks the weight 0."""
        new = [self.n_inputs] * (n_inputs - self.n_inputs)
        names = "coefficients", "anchors", "curvature", "gradients"
        wider = {name: np.insert(getattr(self, name), new, 0, axis=0) for name in names}
        wider["curvature"] = np.insert(wider["curvature"], new, 0, axis=1)
        self.update(n_inputs=n_inputs, **wider)

    def make_room(self, n_classes: int) -> None:
        self.grow({"coefficients": self.n_inputs + n_classes})


@inner
def softmax(logits: np.ndarray, proba: np.ndarray, n_classes: int) -> None:
    if n_classes == 2:
        odds = math.exp(np.float32(max(min(logits[1] - logits[0], 60.0), -60.0)))
        proba[0] = 1 / (1 + odds)
        proba[1] = odds * proba[0]
        return
    highest = logits[0]
    for label in range(n_classes):
        highest = max(highest, logits[label])
    total = 0.0
    for label in range(n_classes):
        proba[label] = math.exp(np.float32(max(logits[label] - highest, -60.0)))
        total += proba[label]
    for label in range(n_classes):
        proba[label] /= total


@inner
def combine(
    coefficients: np.ndarray,
    inputs: np.ndarray,
    offsets: np.ndarray,
    logits: np.ndarray,
    n_classes: int,
) -> None:
    for label in range(n_classes):
        total = coefficients[len(inputs) + label] + offsets[label]
        for at in range(len(inputs)):
            total += coefficients[at] * inputs[at, label]
        logits[label] = total


@inner
def note_gradients(
    blend: Blend,
    inputs: np.ndarray,
    proba: np.ndarray,
    row: int,
    label: int,
    weight: float,
    n_classes: int,
) -> None:
    for at in range(blend.n_inputs):
        gradient = float(inputs[at, label])
        for other in range(n_classes):
            gradient -= proba[other] * inputs[at, other]
        blend.gradients[at, row] = weight * gradient
    for other in range(n_classes):
        blend.gradients[blend.n_inputs + other, row] = weight * ((other == label) - proba[other])


@inner
def clear_gradients(blend: Blend, n_rows: int) -> None:
    for at in range(len(blend.gradients)):
        for row in range(n_rows):
            blend.gradients[at, row] = 0


@inner
def refit(blend: Blend, start: int, stop: int, n_classes: int, system: np.ndarray) -> None:
    """Step on some rows' gradients. Their squares stand for curvature, which bounds the step.

    `system` is working space, with a line more than there are coefficients.
    """
    n, step = blend.n_inputs + n_classes, system[-1]
    news = 0.0  # old curvature fades with surprises, not rows: quiet spells erase nothing
    for label in range(n_classes):
        for gradient in blend.gradients[blend.n_inputs + label, start:stop]:
            news += gradient * gradient
    kept = blend.kept ** (news / 10)
    for i in range(n):
        own = blend.gradients[i, start:stop]
        ridge = blend.ridge if i < blend.n_inputs else blend.intercept_ridge
        step[i] = (1 - kept) * ridge * (blend.anchors[i] - blend.coefficients[i]) + total(own)
        for j in range(i + 1):
            product = dot(own, blend.gradients[j, start:stop])
            blend.curvature[i, j] = kept * blend.curvature[i, j] + product
            system[i, j] = system[j, i] = blend.curvature[i, j]
        system[i, i] += ridge
    _solve(system, step, n)
    for i in range(n):
        blend.coefficients[i] += step[i]


@inner
def _solve(system: np.ndarray, step: np.ndarray, n: int) -> None:
    """Gaussian elimination in place. The system is positive definite, so it needs no pivots."""
    for i in range(n):
        for j in range(i + 1, n):
            factor = system[j, i] / system[i, i]
            step[j] -= factor * step[i]
            for k in range(i, n):
                system[j, k] -= factor * system[i, k]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            step[i] -= system[i, j] * step[j]
        step[i] /= system[i, i]
