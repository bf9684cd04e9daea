"""Logistic regression on a few dozen features."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_STEPS, _CONVERGED = 100, 1e-7


def sigmoid(logits: Floats) -> Floats:
    chances: Floats = (1 + np.tanh(logits / 2)) / 2
    return chances


def fit_logistic(features: Floats, right: NDArray[np.bool_], prior: Floats, precision: Floats) -> Floats:
    """The likeliest weights under a normal prior, which decides wherever the examples do not. By Newton's method."""

    def loss(weights: Floats) -> float:
        logits = features @ weights
        return float(np.logaddexp(0, np.where(right, -logits, logits)).sum() + precision @ (weights - prior) ** 2 / 2)

    weights = prior
    for _ in range(_STEPS):
        chances = sigmoid(features @ weights)
        gradient = features.T @ (chances - right) + precision * (weights - prior)
        step = np.linalg.solve((features.T * (chances * (1 - chances))) @ features + np.diag(precision), gradient)
        while step @ gradient > _CONVERGED and loss(weights - step) > loss(weights):
            step /= 2
        weights = weights - step
        if step @ gradient <= _CONVERGED:
            break
    return weights
