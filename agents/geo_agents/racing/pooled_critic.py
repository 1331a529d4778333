"""A fast critic, corrected by all the evidence that the engine has given since."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from geo_agents.racing.evidence import Evidence, Spreads
from geo_env.core import Labelled, State
from geo_env.models.cache import CacheLocation, CallCache
from geo_env.scoring import Metric
from geo_env.storage import read_arrays, write_arrays
from geo_env.strategies import Strategy
from geo_env.surrogate.basis import Array
from geo_env.surrogate.critics import EVIDENCE_FILE
from geo_env.surrogate.edit_critic import EditCritic
from geo_env.surrogate.fast_critic import FastCritic, FitError

_FORMAT = ("geo-evidence", 1)
_ARRAYS = ("axes", "priors", "mean", "covariance", "squares", "counts")


@dataclass(eq=False)
class Pooling(ABC):
    """The base of racing's critics, which add its evidence to a fast critic's predictions.

    Without evidence on a strategy or its traits, it predicts what its fast critic does.
    """

    evidence: Evidence = field(default_factory=lambda: Evidence(Spreads()))
    # Sums over the measured baselines: of 1, the share, its square, and its sampling variance.
    baselines: Array = field(default_factory=lambda: np.zeros(4))

    if TYPE_CHECKING:  # the fast critic's
        metric: Metric = field(init=False)

        def describe(self, states: Sequence[State]) -> Array:
            """Return a row of numbers for each state, as the fast critic does."""

    @classmethod
    def over(cls, prior: FastCritic | EditCritic, spreads: Spreads | None = None) -> Self:
        """Return a pooled critic that starts from a fast critic, and has no evidence yet."""
        own = {part.name for part in fields(Pooling)}
        parts = {p.name: getattr(prior, p.name) for p in fields(prior) if p.name not in own}
        return cls(**parts, evidence=Evidence(spreads or Spreads()))

    def predict(self, states: Sequence[State], strategies: Sequence[Strategy]) -> Array:
        """Return the expected gains, with a row for each state and a column for each strategy."""
        learned = self.evidence.expected(self.describe(states), strategies)
        return self.prior(states, strategies) + learned + self._luck(states)[:, None]

    @abstractmethod
    def prior(self, states: Sequence[State], strategies: Sequence[Strategy]) -> Array:
        """Return what the fast critic predicts, without the evidence."""

    def uncertainty(self, states: Sequence[State], strategies: Sequence[Strategy]) -> Array:
        """Return the standard deviation of each prediction."""
        deviations = [self.evidence.deviations(c, strategies) for c in self.describe(states)]
        return np.reshape(deviations, (len(states), len(strategies)))

    def observe(self, labelled: Labelled) -> float:
        """Take in measured gains, and return how far they beat the predictions as a z-score."""
        state, strategies = labelled.state, labelled.strategies
        if len(shares := self._samples(state)) > 1:
            self.baselines += [1, state.share, state.share**2, np.var(shares, ddof=1) / len(shares)]
        residuals = np.array(labelled.gains) - self.prior([state], strategies)[0]
        return self.evidence.observe(self.describe([state])[0], strategies, residuals)

    def learn(self, batch: Sequence[Labelled]) -> FitError:
        """Take in several labels, and return the error that it made on them before.

        Give each label only once, since a second time would count as a second measurement.
        """
        errors = [each.gains - self.predict([each.state], each.strategies)[0] for each in batch]
        for labelled in batch:
            self.observe(labelled)
        return FitError(float(np.square(np.concatenate(errors)).mean()))

    def retain(self, strategies: Sequence[Strategy]) -> None:
        """Forget the evidence on all strategies but these, so that its size stays fixed."""
        self.evidence.retain(strategies)

    def _save_evidence(self, folder: str | os.PathLike[str]) -> None:
        evidence = self.evidence
        header = {"spreads": evidence.spreads.model_dump(), "effects": evidence.effects}
        arrays = {name: getattr(evidence, name) for name in _ARRAYS} | {"baselines": self.baselines}
        write_arrays(Path(folder).expanduser() / EVIDENCE_FILE, *_FORMAT, header, arrays)

    def _with_evidence(self, folder: str | os.PathLike[str]) -> Self:
        with read_arrays(Path(folder).expanduser() / EVIDENCE_FILE, *_FORMAT) as saved:
            spreads = Spreads.model_validate(saved["spreads"])
            self.evidence = Evidence(spreads, saved["effects"], *(saved[n] for n in _ARRAYS))
            self.baselines = saved["baselines"]
        return self

    def _samples(self, state: State) -> Sequence[float]:
        return state.evaluation.samples.get(self.metric, ()) if state.evaluation else ()

    def _luck(self, states: Sequence[State]) -> Array:
        """The part of each measured share that is likely noise.

        It is lost at the next call with or without a rewrite, so it is no reason to stop.
        """
        _, mean, square, noise = self.baselines / max(1, self.baselines[0])
        unreliable = noise / max(square - mean**2, noise, 1e-12)
        return np.array([unreliable * (s.share - mean) * bool(self._samples(s)) for s in states])


@dataclass(eq=False)
class PooledCritic(Pooling, FastCritic):
    """Racing's critic: a `FastCritic` that is corrected by the evidence from its rounds."""

    def prior(self, states: Sequence[State], strategies: Sequence[Strategy]) -> Array:
        return FastCritic.predict(self, states, strategies)

    def retain(self, strategies: Sequence[Strategy]) -> None:
        super().retain(strategies)
        self.embeddings = {strategy.id: self._embed(strategy) for strategy in strategies}

    def save(self, folder: str | os.PathLike[str]) -> None:
        super().save(folder)
        self._save_evidence(folder)

    @classmethod
    def load(
        cls, source: str | os.PathLike[str] | None = None, cache: CacheLocation | CallCache = None
    ) -> "PooledCritic":
        """Read a critic from its folder, or by default start from the built-in fast critic."""
        if source is None:
            return cls.over(FastCritic.load(cache=cache))
        return cls.over(FastCritic.load(source, cache))._with_evidence(source)


@dataclass(eq=False)
class PooledEditCritic(Pooling, EditCritic):
    """Racing's critic of edit rules."""

    def prior(self, states: Sequence[State], strategies: Sequence[Strategy]) -> Array:
        return EditCritic.predict(self, states, strategies)

    def observe(self, labelled: Labelled) -> float:
        """An edit's features say more than its rule's traits, so the regression learns on."""
        surprise = super().observe(labelled)
        EditCritic.learn(self, [labelled])
        return surprise

    def save(self, folder: str | os.PathLike[str]) -> None:
        super().save(folder)
        self._save_evidence(folder)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "PooledEditCritic":
        return cls.over(EditCritic.load(folder))._with_evidence(folder)
