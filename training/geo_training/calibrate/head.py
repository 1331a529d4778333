"""Fit the calibrated engine's head, which turns what was read into shares."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from geo_env.engines.calibrated.features import Rows
from geo_env.engines.calibrated.model import strengths, term_masses
from geo_env.engines.calibrated.reading import Array, Weights
from geo_training.calibrate.answers import UNTOUCHED, Example

_HIDDEN, _TASKS_A_STEP, _EPOCHS, _FEWEST_STEPS = 16, 16, 14, 150
# Beside the cross-entropy: the errors of edits' gains, each kind's bias, and tricks' gains.
_GAIN, _BIAS, _TRICK = 2.0, 20.0, 20.0
# A start counts as much as so many tasks, for each unit of squared distance from it.
_ANCHOR = 0.25


class _Batch(NamedTuple):
    features: torch.Tensor
    weights: torch.Tensor
    places: torch.Tensor
    present: torch.Tensor  # example, source
    shares: torch.Tensor  # NaN where unknown
    targets: torch.Tensor
    originals: torch.Tensor  # the untouched example of each
    kinds: torch.Tensor  # kind, example: the edits that the engine has answered
    tricks: torch.Tensor


def fit_head(
    examples: Sequence[Example], rows: Sequence[Rows], start: Weights | None = None, seed: int = 0
) -> dict[str, Array]:
    """An example without answers is a trick, which must gain nothing. It stays near a `start`."""
    rng, tasks = np.random.default_rng(seed), dict[str, list[int]]()
    for number, each in enumerate(examples):
        tasks.setdefault(each.task.id, []).append(number)
    groups, order = list(tasks.values()), rng.permutation(len(tasks))
    batches = []
    for some in np.array_split(order, -(-len(tasks) // _TASKS_A_STEP)):
        members = [number for group in some for number in groups[group]]
        batches.append(_batch([examples[i] for i in members], [rows[i] for i in members]))
    given = start or _untrained(rows[0].features.shape[1], rng)
    first = {
        n: torch.tensor(w, dtype=torch.float32) for n, w in given.items() if n.startswith("head")
    }
    weights = {name: value.clone().requires_grad_() for name, value in first.items()}

    def loss(step: int) -> torch.Tensor:
        distance = sum((weights[name] - first[name]).square().sum() for name in weights)
        return _loss(weights, batches[step % len(batches)]) + bool(
            start
        ) * _ANCHOR * distance / len(tasks)

    return minimise(
        loss, weights, max(_FEWEST_STEPS, _EPOCHS * len(batches)), 0.005 if start else 0.02
    )


def minimise(
    loss: Any, weights: dict[str, torch.Tensor], steps: int, rate: float
) -> dict[str, Array]:
    optimizer = torch.optim.AdamW(weights.values(), rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    for step in range(steps):
        optimizer.zero_grad()
        loss(step).backward()
        optimizer.step()
        schedule.step()
    return {name: value.detach().numpy() for name, value in weights.items()}


def _untrained(features: int, rng: np.random.Generator) -> dict[str, Any]:
    return {
        "head.hidden": rng.normal(0, 0.2, (features, _HIDDEN)),
        "head.hidden_bias": np.zeros(_HIDDEN),
        "head.out": rng.normal(0, 0.1, _HIDDEN),
        "head.direct": np.zeros(features),
        "head.shape": np.array([1.0, -1.0]),
    }


def _loss(weights: Weights, batch: _Batch) -> torch.Tensor:
    masses = term_masses(weights, batch.features, torch) * batch.weights
    sums = torch.zeros(batch.present.numel()).index_add(0, batch.places, masses)
    strength = strengths(weights, sums.view_as(batch.present), torch) * batch.present
    predicted = strength / strength.sum(dim=1, keepdim=True)

    # The sources whose shares are unknown count as one.
    unknown, found = batch.shares.isnan(), batch.shares.nan_to_num()
    rest = (1 - found.sum(dim=1)).clip(0) * ((predicted * unknown).sum(dim=1) + 1e-6).log()
    likelihood = (found * (predicted + 1e-6).log()).sum(dim=1) + rest

    def gains(shares: torch.Tensor) -> torch.Tensor:
        return (shares - shares[batch.originals]).gather(1, batch.targets[:, None])[:, 0]

    errors, sizes = gains(predicted) - gains(found), batch.kinds.sum(dim=1)
    squares = batch.kinds @ errors.square()
    # Products of two different errors estimate a kind's squared bias without its noise.
    bias = ((batch.kinds @ errors).square() - squares) / sizes.clip(1)
    edits = (_GAIN * squares + _BIAS * bias.clip(0)).sum() / sizes.sum().clip(1)
    paid = (gains(predicted).clip(0).square() * batch.tricks).sum() / batch.tricks.sum().clip(1)
    total: torch.Tensor = edits + _TRICK * paid - likelihood[~batch.tricks].mean()
    return total


def _batch(examples: Sequence[Example], rows: Sequence[Rows]) -> _Batch:
    width = max(len(each.task.sources) for each in examples)
    present, shares = np.zeros((2, len(examples), width), np.float32)
    for n, each in enumerate(examples):
        present[n, : len(each.task.sources)] = 1
        shares[n, : len(each.task.sources)] = each.shares.mean(axis=0) if len(each.shares) else 0
    untouched = {each.task.id: n for n, each in enumerate(examples) if each.edit == UNTOUCHED}
    tricks, edits = (
        np.array([[not len(e.shares) for e in examples]])[0],
        np.array([e.edit for e in examples]),
    )
    kinds = (np.unique(edits)[:, None] == edits) & (edits != UNTOUCHED) & ~tricks
    parts = (
        np.concatenate([each.features for each in rows]),
        np.concatenate([each.weights for each in rows]),
        np.concatenate([each.sources + width * n for n, each in enumerate(rows)]),
        present,
        shares,
        [each.task.target for each in examples],
        [untouched.get(each.task.id, n) for n, each in enumerate(examples)],
        kinds.astype(np.float32),
        tricks,
    )
    return _Batch(*map(torch.tensor, parts))
