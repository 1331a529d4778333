"""The MAP-Elites archive of strategies (Eq. 9, 21 and 22). It knows nothing of models."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from geo_agents.scale import REWARD_SCALE
from geo_env import Strategy
from geo_env.settings import Settings
from geo_env.storage import read_versioned, write_versioned
from geo_env.strategies import Descriptors
from geo_env.strategies.pool import ARCHIVE_FORMAT

Verdict = Literal["admitted", "too_similar", "too_weak", "pruned"]

_RICH_LINEAGE = 5  # generations, or distinct operators, that earn full marks


class ArchiveSettings(Settings):
    cell_capacity: PositiveInt = 3
    # Past this many elites, the lowest PND score is pruned.
    capacity: PositiveInt = 50
    # The top so many are the planner's pool.
    pool_size: PositiveInt = 25
    pnd_weight: NonNegativeFloat = 0.3
    max_similarity: float = Field(default=0.9, gt=0, lt=1)
    ngram: PositiveInt = 3


@dataclass(frozen=True)
class Elite:
    strategy: Strategy
    gain: float
    measured: bool  # by the engine, rather than predicted by the critic


class PND(NamedTuple):
    """Eq. 22 and its terms."""

    score: float
    reward: float
    novelty: float
    diversity: float


def similarity(first: str, second: str, n: int) -> float:
    """Eq. 21: the Jaccard similarity of character n-grams."""
    a, b = _ngrams(first, n), _ngrams(second, n)
    return len(a & b) / len(a | b)


@lru_cache(maxsize=4096)
def _ngrams(text: str, n: int) -> frozenset[str]:
    return frozenset(text[i : i + n] for i in range(max(1, len(text) - n + 1)))


def diversity(strategy: Strategy) -> float:
    """Div of A.1.7: the mean of lineage depth, operator variety and the share of genes in use."""
    lineage = strategy.lineage
    genes = strategy.genotype.model_dump(exclude_defaults=True, exclude={"strategy_type"})
    return fmean(
        [
            min(1, lineage.generation / _RICH_LINEAGE),
            min(1, len(set(lineage.operators)) / _RICH_LINEAGE),
            sum(map(bool, genes.values())) / 5,
        ]
    )


class Archive:
    def __init__(self, settings: ArchiveSettings | None = None) -> None:
        self.settings = settings or ArchiveSettings()
        self._elites: dict[str, Elite] = {}
        # Each elite's summary and cell, which every admission compares against.
        self._summaries: dict[str, str] = {}
        self._cells: dict[str, Descriptors] = {}

    def __len__(self) -> int:
        return len(self._elites)

    def __contains__(self, strategy: Strategy) -> bool:
        return strategy.id in self._elites

    @property
    def coverage(self) -> int:
        """The number of occupied cells."""
        return len(set(self._cells.values()))

    @property
    def qd_score(self) -> float:
        """The sum over cells of the best gain, counting a losing cell as 0."""
        best: dict[Descriptors, float] = {}
        for key, cell in self._cells.items():
            best[cell] = max(best.get(cell, 0.0), self._elites[key].gain)
        return sum(best.values())

    def add(self, strategy: Strategy, gain: float, measured: bool = True) -> Verdict:
        """Offer a strategy to the novelty gate, the value gate and global pruning (A.1.6)."""
        settings, cell = self.settings, strategy.descriptors
        rivals = [key for key, other in self._cells.items() if other == cell]
        if self._nearest(strategy.summary, rivals) > settings.max_similarity:
            return "too_similar"
        if len(rivals) >= settings.cell_capacity:
            worst = min(rivals, key=lambda key: self._elites[key].gain)
            if gain <= self._elites[worst].gain:
                return "too_weak"
            self._remove(worst)
        self._insert(Elite(strategy, float(gain), measured))
        if len(self) > settings.capacity:
            self._remove(self.ranked()[-1].strategy.id)
        return "admitted" if strategy in self else "pruned"

    def pnd(self, strategy: Strategy, gain: float) -> PND:
        """Eq. 9 and 22. Novelty is the distance to the nearest other elite."""
        others = self._elites.keys() - {strategy.id}
        novelty = 1 - self._nearest(strategy.summary, list(others))
        reward, variety = REWARD_SCALE * gain, diversity(strategy)
        return PND(
            reward + self.settings.pnd_weight * (novelty + variety), reward, novelty, variety
        )

    def ranked(self) -> list[Elite]:
        """The elites, from the highest PND score down."""
        return sorted(self._elites.values(), key=lambda e: -self.pnd(e.strategy, e.gain).score)

    def pool(self) -> tuple[Strategy, ...]:
        return tuple(elite.strategy for elite in self.ranked()[: self.settings.pool_size])

    def sample(self, count: int, rng: np.random.Generator) -> list[Strategy]:
        """Up to `count` different elites, all equally likely."""
        elites = list(self._elites.values())
        return [elites[i].strategy for i in rng.permutation(len(elites))[:count]]

    def save(self, path: str | os.PathLike[str]) -> None:
        elites = [
            {
                "strategy": elite.strategy.model_dump(),
                "gain": elite.gain,
                "measured": elite.measured,
                "pnd": self.pnd(elite.strategy, elite.gain)._asdict(),
            }
            for elite in self.ranked()
        ]
        content = {"settings": self.settings.model_dump(), "elites": elites}
        write_versioned(Path(path), *ARCHIVE_FORMAT, content)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with read_versioned(Path(path), *ARCHIVE_FORMAT) as saved:
            archive = cls(ArchiveSettings.model_validate(saved["settings"]))
            for elite in saved["elites"]:
                strategy = Strategy.model_validate(elite["strategy"])
                archive._insert(Elite(strategy, float(elite["gain"]), bool(elite["measured"])))
        return archive

    def _nearest(self, summary: str, keys: list[str]) -> float:
        n = self.settings.ngram
        return max((similarity(summary, self._summaries[key], n) for key in keys), default=0.0)

    def _insert(self, elite: Elite) -> None:
        key = elite.strategy.id
        self._elites[key] = elite
        self._summaries[key] = elite.strategy.summary
        self._cells[key] = elite.strategy.descriptors

    def _remove(self, key: str) -> None:
        del self._elites[key], self._summaries[key], self._cells[key]
