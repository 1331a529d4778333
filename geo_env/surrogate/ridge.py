"""An ensemble of ridge regressions, with penalties chosen by cross-validation over tasks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from geo_env.surrogate.basis import Array

_FOLDS = 5
_PENALTIES = 10.0 ** np.arange(-1, 6.5, 0.5)
_USUAL_PENALTY = 100.0


def fit_heads(
    inputs: Array,
    targets: Array,
    tasks: NDArray[np.int64],
    groups: NDArray[np.int64],
    heads: int,
    rng: np.random.Generator,
) -> Array:
    """A row of weights for each head. `tasks` numbers the rows' tasks, `groups` the columns'.

    Each head reweights the tasks and is drawn towards its own sample of the prior, so heads
    disagree both where labels conflict and where there are none. Their mean is the plain fit.
    """
    folds = [tasks % _FOLDS == fold for fold in range(min(_FOLDS, tasks.max() + 1))]
    moments = [(inputs[rows].T @ inputs[rows], inputs[rows].T @ targets[rows]) for rows in folds]
    penalty = _choose_penalties(moments, groups)
    plain = _solve(sum(gram for gram, _ in moments), inputs.T @ targets, penalty)
    prior_spread = np.std(targets - inputs @ plain) / np.sqrt(penalty)
    fits = []
    for _ in range(heads):
        weighted = inputs.T * rng.exponential(size=tasks.max() + 1)[tasks]
        anchor = rng.normal(size=len(penalty)) * prior_spread
        fits.append(_solve(weighted @ inputs, weighted @ targets + penalty * anchor, penalty))
    return np.asarray(np.array(fits) - np.mean(fits, axis=0) + plain)


def _choose_penalties(moments: Sequence[tuple[Array, Array]], groups: NDArray[np.int64]) -> Array:
    """One group after another takes the penalty with the least error on held-out folds."""
    gram, cross = (np.sum(part, axis=0) for part in zip(*moments, strict=True))

    def error(penalty: Array) -> float:
        fits = ((_solve(gram - g, cross - c, penalty), g, c) for g, c in moments)
        return float(sum(weights @ g @ weights - 2 * weights @ c for weights, g, c in fits))

    penalty = np.full(len(groups), _USUAL_PENALTY)
    # The last groups are the largest, and the first to overfit.
    for group in np.unique(groups)[::-1] if len(moments) > 1 else ():
        penalty = min((np.where(groups == group, p, penalty) for p in _PENALTIES), key=error)
    return penalty


def _solve(gram: Array | int, cross: Array, penalty: Array) -> Array:
    return np.asarray(np.linalg.solve(gram + np.diag(penalty), cross))
