"""Episodes, as the single and the vector environment know them.

A step returns a new object and changes none, so one that failed can be tried again.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt, PositiveInt

from geo_env.core import State
from geo_env.core.retrieval import RetrieverSettings
from geo_env.errors import RenderModeError
from geo_env.fidelity import FidelityChecker, FidelitySettings
from geo_env.models import CallCache
from geo_env.scoring import Metric, Uncited
from geo_env.settings import Settings

Observation = NDArray[np.float32]
Info = dict[str, Any]
Flags = NDArray[np.bool_]
Positions = NDArray[np.int64]


class EpisodeSettings(Settings):
    max_rewrites: PositiveInt = 3
    metric: Metric = "overall"
    reward: Literal["step", "final"] = "step"
    render_mode: Literal["ansi"] | None = None

    @classmethod
    def parse(cls, values: Any, subject: str) -> Self:
        if values.get("render_mode") not in (None, "ansi"):
            raise RenderModeError('Pages are rendered as text. Give render_mode="ansi", or none.')
        return super().parse(values, subject)


class EngineEpisodeSettings(EpisodeSettings):
    withhold: NonNegativeInt = 0
    samples: PositiveInt | None = None
    uncited: Uncited = "zero"
    budget: PositiveInt | None = None
    fidelity: FidelitySettings | None = None
    retriever: RetrieverSettings | None = None

    def for_evaluator(self, cache: CallCache) -> dict[str, Any]:
        checker = FidelityChecker(self.fidelity, cache) if self.fidelity else None
        shared = self.model_dump(include={"samples", "metric", "uncited", "budget"})
        return shared | {"checker": checker}


class Episode(Protocol):
    """Where an episode stands, and what its last step paid."""

    @property
    def state(self) -> State: ...

    @property
    def reward(self) -> float: ...

    @property
    def ended(self) -> bool: ...

    def advance(self, action: Any, rng: np.random.Generator) -> "Episode": ...

    def observation(self) -> Any: ...

    def mask(self) -> Flags: ...

    def info(self) -> Info: ...

    def render(self) -> str: ...

    def fair_gain(self) -> float:
        """As `Episodes.fair_gains`."""


class Episodes(Protocol):
    """Several, whose work is done together."""

    @property
    def rewards(self) -> NDArray[np.float64]: ...

    @property
    def ended(self) -> Flags: ...

    @property
    def filtered(self) -> Flags:
        """Those that the engine's content filter has ended."""

    def __getitem__(self, position: int) -> Episode: ...

    def advance(self, actions: Sequence[Any], rng: np.random.Generator) -> "Episodes":
        """Those that have ended ignore their action."""

    def renew(self, where: Flags, tasks: Positions, rng: np.random.Generator) -> "Episodes":
        """With new episodes on `tasks` in the places that `where` marks."""

    def observations(self) -> Any: ...

    def masks(self) -> Flags: ...

    def infos(self) -> Info:
        """An array for each key."""

    def fair_gains(self) -> NDArray[np.float64]:
        """The gains so far, free of the luck in the samples that the agent has seen."""


class Survey(NamedTuple):
    """Every strategy, applied once to untouched documents."""

    gains: NDArray[np.float64]  # a row for each task; NaN if not recorded, or filtered
    engine_calls: int

    @property
    def best(self) -> int:
        """The position in the pool of the strategy with the best mean gain."""
        return int(np.ma.masked_invalid(self.gains).mean(axis=0).argmax())


class Rules(Protocol):
    def survey(self, tasks: Positions) -> Survey: ...

    def restart(self, seed: int) -> None: ...

    def begin(self, task: int, rng: np.random.Generator) -> Episode: ...

    def begin_many(self, tasks: Positions, rng: np.random.Generator) -> Episodes: ...
