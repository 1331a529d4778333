"""From the `critic` argument to predicted shares."""

import os
from collections.abc import Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from geo_env.core import GainModel, State
from geo_env.errors import ConfigError, ModelError
from geo_env.models.cache import CacheLocation, CallCache
from geo_env.plugins import call_factory, check_methods, is_factory_name
from geo_env.strategies import Strategy
from geo_env.surrogate.chains import Chains
from geo_env.surrogate.edit_critic import EDIT_CRITIC_FILE, EditCritic
from geo_env.surrogate.fast_critic import CRITIC_FILE, FastCritic

CriticSpec = str | os.PathLike[str] | GainModel
"""Anything that names a critic: a folder, `"module:factory"`, or a `GainModel`."""
EVIDENCE_FILE = "evidence.npz"


def open_critic(
    spec: CriticSpec, device: str = "auto", cache: CacheLocation | CallCache = None
) -> GainModel:
    """Return the critic in a run's or a critic's folder, or from `"module:factory"`.

    `cache` is where a fast critic keeps the embeddings that it computes.
    """
    if not isinstance(spec, str | os.PathLike):
        if not hasattr(spec, "predict"):
            raise ConfigError('critic must be a folder, "module:factory", or have `predict`.')
        check_methods(spec, "predict")
        return spec
    if is_factory_name(os.fspath(spec)):
        return cast(GainModel, call_factory(os.fspath(spec), "predict", named=False))
    path = Path(spec).expanduser()
    if (path / "critic").is_dir():  # a run folder
        path /= "critic"
    # The agents' critics live a floor above, and are announced in the package's metadata.
    announced = entry_points(group="geo_env.critics")
    if (path / EDIT_CRITIC_FILE).exists():
        kind = announced["pooled_edits"].load() if (path / EVIDENCE_FILE).exists() else EditCritic
        return cast(GainModel, kind.load(path))
    if (path / EVIDENCE_FILE).exists():
        return cast(GainModel, announced["pooled"].load().load(path, cache))
    if not path.is_dir() or (path / CRITIC_FILE).exists():
        return FastCritic.load(path, cache)
    return cast(GainModel, announced["lm"].load().load(path, device))


class Pessimistic:
    """Wraps a critic, and takes a multiple of its uncertainty from each prediction."""

    def __init__(self, critic: Any, multiple: float) -> None:
        if not hasattr(critic, "uncertainty"):
            raise ConfigError(
                "pessimism needs a critic with `uncertainty(states, strategies)`, such as the "
                "fast critic. Set it to 0."
            )
        self._critic, self._multiple = critic, multiple
        self.takes_chains = getattr(critic, "takes_chains", False)

    def predict(
        self, states: Sequence[State], strategies: Sequence[Strategy]
    ) -> NDArray[np.float64]:
        """Return the lowered gains, with a row for each state and a column for each strategy."""
        margin = self._multiple * np.asarray(self._critic.uncertainty(states, strategies))
        return np.asarray(self._critic.predict(states, strategies) - margin)


def predict_shares(
    critic: GainModel, states: Sequence[State], strategies: Sequence[Strategy]
) -> NDArray[np.float64]:
    """Return the share that a critic expects after each strategy, with a row a state."""
    shares = states.shares if isinstance(states, Chains) else [state.share for state in states]
    if not getattr(critic, "takes_chains", False):
        states = list(states)
    gains = np.asarray(critic.predict(states, strategies), dtype=float)
    if gains.shape != (len(states), len(strategies)) or not np.isfinite(gains).all():
        raise ModelError(
            "A critic's predict must return finite gains, with a row for each state and a column "
            "for each strategy."
        )
    return np.asarray(gains + np.reshape(shares, (-1, 1))).clip(0, 1)
