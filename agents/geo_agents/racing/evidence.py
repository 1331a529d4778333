"""What the engine has shown beyond a critic's predictions, as a Kalman filter.

A gain, less its prediction, is a sum of effects: of rewriting at all, of the number of traits, of
each trait, and of the strategy as a whole. All but the last vary linearly with the task. So one
call informs every strategy that shares a trait with the one that was tried.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat

from geo_env.settings import Settings
from geo_env.strategies import Strategy
from geo_env.surrogate.basis import Array

_REWRITING, _TRAIT_COUNT, _OWN = "rewriting", "trait count", "strategy "
_SPREADS = {_REWRITING: 0.05, _TRAIT_COUNT: 0.01}
# The noise that is assumed at first, and the number of calls that this guess is worth.
_USUAL_NOISE, _GUESS_WEIGHT = 0.15, 2.0
_RESCALED_BEYOND = 0.2  # smaller changes of a prior are not worth their time


class Spreads(Settings):
    """How large racing expects the effects on a gain to be, before it has measured any."""

    trait: NonNegativeFloat = 0.03
    """How much one trait of a strategy, such as a rule or a tone, is expected to change the gain.
    It is a standard deviation, as a share, so 0.03 is 3 points.
    """
    strategy: NonNegativeFloat = 0.015
    """How much a whole strategy is expected to differ from the sum of its traits. It is a standard
    deviation too.
    """
    task: NonNegativeFloat = 0.2
    """How much a trait's effect is expected to vary with a task's topic and share, as a multiple of
    the effect's own spread. With 0, a trait is taken to be worth the same on all tasks.
    """
    tails: PositiveFloat | None = 3.0
    """How readily racing believes that an effect is far larger than expected. It is the degrees of
    freedom of a Student's t prior, so a lower number believes sooner. `null` gives a normal prior.
    """


@dataclass(eq=False)
class Evidence:
    """What racing has learned of each trait's effect on the gain, held in a Kalman filter.

    Its methods take a context, which is a row of numbers that describe a task. The first of them is
    always 1.
    """

    spreads: Spreads
    # For each weight: its effect, and the column of the context that it multiplies.
    effects: list[str] = field(default_factory=list)
    axes: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    priors: Array = field(default_factory=lambda: np.zeros(0))  # variances
    mean: Array = field(default_factory=lambda: np.zeros(0))
    covariance: Array = field(default_factory=lambda: np.zeros((0, 0)))
    # Sums of squared errors and their counts: within a task, and of a task's mean.
    squares: Array = field(default_factory=lambda: np.full(2, _GUESS_WEIGHT * _USUAL_NOISE**2))
    counts: Array = field(default_factory=lambda: np.full(2, _GUESS_WEIGHT))

    def expected(self, contexts: Array, strategies: Sequence[Strategy]) -> Array:
        """Return the expected effects, with a row for each context and a column a strategy."""
        return np.asarray(contexts[:, self.axes] * self.mean @ self._loadings(strategies)[0].T)

    def deviations(self, context: Array, strategies: Sequence[Strategy]) -> Array:
        """Return the standard deviation of each strategy's expected gain in one context."""
        loadings, unseen = self._loadings(strategies)
        design = loadings * context[self.axes]
        return np.asarray(np.sqrt((design @ self.covariance * design).sum(axis=1) + unseen))

    def guesses(
        self, context: Array, boldness: Sequence[float], rng: np.random.Generator
    ) -> list["Guess"]:
        """Return a `Guess` for each boldness: 0 gives the posterior's mean, and 1 a sample."""
        names = list(dict.fromkeys(self.effects))
        summing = np.equal.outer(names, self.effects) * context[self.axes]
        mean = summing @ self.mean
        root = np.linalg.cholesky(
            summing @ self.covariance @ summing.T + 1e-10 * np.eye(len(names))
        )

        def guess(scale: float) -> Guess:
            values = mean + scale * root @ rng.normal(size=len(names))
            return Guess(
                dict(zip(names, values.tolist(), strict=True)),
                lambda effect: scale * rng.normal() * self._variance(effect) ** 0.5,
            )

        return list(map(guess, boldness))

    def observe(self, context: Array, strategies: Sequence[Strategy], residuals: Array) -> float:
        """Take in one task's gains less their predictions, and return their mean as a z-score.

        The gains share a baseline's noise and the task's own response, so their differences weigh
        more than their level.
        """
        self._track(strategies, len(context))
        design, count = self._loadings(strategies)[0] * context[self.axes], len(strategies)
        errors = residuals - design @ self.mean
        self.squares += [count * errors.var(), errors.mean() ** 2]
        self.counts += [count - 1, 1]
        within, of_mean = self.squares / self.counts
        noise = within * np.eye(count) + max(0.0, of_mean - within / count)
        cross = self.covariance @ design.T
        total = design @ cross + noise
        self._correct(cross, total, errors)
        if self.spreads.tails:
            self._rescale_priors(self.spreads.tails)
        return float(errors.mean() / np.sqrt(total.mean()))

    def discount(self, kept: float) -> None:
        """Forget part of the evidence, as if each effect changed with the correlation `kept`."""
        self.mean = kept * self.mean
        self.covariance = kept**2 * self.covariance + (1 - kept**2) * np.diag(self.priors)

    def retain(self, strategies: Collection[Strategy]) -> None:
        """Forget the effects of all other strategies, though not of their traits.

        That keeps the filter's size fixed.
        """
        own = {_OWN + strategy.id for strategy in strategies}
        kept = [i for i, e in enumerate(self.effects) if e in own or not e.startswith(_OWN)]
        self.effects, self.axes = [self.effects[i] for i in kept], self.axes[kept]
        self.priors, self.mean = self.priors[kept], self.mean[kept]
        self.covariance = self.covariance[np.ix_(kept, kept)]

    def _rescale_priors(self, tails: float) -> None:
        """A step of EM for Student's prior. A change of precision acts as an observation of 0."""
        usual = np.array(list(map(self._variance, self.effects, self.axes.tolist())))
        fitted = (tails * usual + self.mean**2 + self.covariance.diagonal()) / (tails + 1)
        (off,) = np.nonzero(np.abs(fitted - self.priors) > _RESCALED_BEYOND * self.priors)
        cross = self.covariance[:, off]
        total = cross[off] + np.diag(1 / (1 / fitted[off] - 1 / self.priors[off]))
        self._correct(cross, total, -self.mean[off])
        self.priors[off] = fitted[off]

    def _correct(self, cross: Array, total: Array, errors: Array) -> None:
        step = np.linalg.solve(total, cross.T).T
        self.mean = self.mean + step @ errors
        self.covariance = self.covariance - step @ cross.T

    def _variance(self, effect: str, axis: int = 0) -> float:
        usual = self.spreads.strategy if effect.startswith(_OWN) else self.spreads.trait
        return (_SPREADS.get(effect, usual) * (self.spreads.task if axis else 1)) ** 2

    def _track(self, strategies: Sequence[Strategy], width: int) -> None:
        named, known = (e for s in strategies for e in _effects(s)), set(self.effects)
        new = [
            (effect, axis)
            for effect in dict.fromkeys(named)
            if effect not in known
            for axis in range(1 if effect.startswith(_OWN) else width)
        ]
        if not new:
            return
        size = len(self.mean)
        self.effects = self.effects + [effect for effect, _ in new]
        self.axes = np.append(self.axes, np.array([axis for _, axis in new], np.int64))
        self.mean = np.pad(self.mean, (0, len(new)))
        self.covariance = np.pad(self.covariance, (0, len(new)))
        self.priors = np.append(self.priors, [self._variance(*weight) for weight in new])
        self.covariance[size:, size:] = np.diag(self.priors[size:])

    def _loadings(self, strategies: Sequence[Strategy]) -> tuple[Array, Array]:
        """Each strategy's amount of each weight's effect, and the variance of its unseen ones."""
        columns = {effect: i for i, effect in enumerate(dict.fromkeys(self.effects))}
        amounts, unseen = np.zeros((len(strategies), len(columns))), np.zeros(len(strategies))
        for row, strategy in enumerate(strategies):
            for effect, amount in _effects(strategy).items():
                if effect in columns:
                    amounts[row, columns[effect]] = amount
                else:
                    unseen[row] += amount**2 * self._variance(effect)
        return amounts[:, [columns[effect] for effect in self.effects]], unseen


@dataclass(frozen=True)
class Guess:
    """One plausible value for every effect, drawn from racing's evidence."""

    values: dict[str, float]
    draw_unseen: Callable[[str], float]

    def effect(self, name: str) -> float:
        """Return the value of an effect. One that was never measured is drawn on first use."""
        if name not in self.values:
            self.values[name] = self.draw_unseen(name)
        return self.values[name]

    def worth(self, trait: str) -> float:
        """Return what a strategy gains by having this one trait more."""
        return self.effect(trait) + self.effect(_TRAIT_COUNT)

    def gain(self, strategy: Strategy) -> float:
        """Return what a strategy gains beyond the critic's prediction."""
        return sum(amount * self.effect(name) for name, amount in _effects(strategy).items())

    def gains(self, strategies: Sequence[Strategy]) -> Array:
        """Return what each of these strategies gains beyond the critic's prediction."""
        return np.array(list(map(self.gain, strategies)))

    def gain_by_traits(self, strategy: Strategy) -> float:
        """Return the part of `gain` that comes from the strategy's traits."""
        return self.gain(strategy) - self.effect(_OWN + strategy.id)


@lru_cache(maxsize=4096)
def _effects(strategy: Strategy) -> dict[str, int]:
    traits = strategy.genotype.traits()
    whole = {_REWRITING: 1, _TRAIT_COUNT: len(traits) - 1, _OWN + strategy.id: 1}
    return whole | dict.fromkeys(traits, 1)
