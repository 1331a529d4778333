"""The MAP-Elites archive of strategies (Eq. 9, 21 and 22). It knows nothing of models."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from geo_agents.search.scale import REWARD_SCALE
from geo_env import Strategy
from geo_env.settings import Settings
from geo_env.storage import read_versioned, write_versioned
from geo_env.strategies import Descriptors
from geo_env.strategies.pool import ARCHIVE_FORMAT

Verdict = Literal["admitted", "too_similar", "too_weak", "pruned"]

_RICH_LINEAGE = 5  # generations, or distinct operators, that earn full marks


class ArchiveSettings(Settings):
    """The settings of the archive of strategies."""

    cell_capacity: PositiveInt = 3
    """The most strategies in one cell. A cell holds the strategies that have the same descriptors,
    such as their type, format and tone.
    """
    capacity: PositiveInt = 50
    """The most strategies in the archive. Beyond it, the one with the lowest score is removed."""
    pool_size: PositiveInt = 25
    """The planner chooses among this many of the best strategies. Racing keeps no more than these.
    """
    pnd_weight: NonNegativeFloat = 0.3
    """How much a strategy's novelty and diversity count in its score, beside its gain. The paper
    calls this the PND score. Racing ranks by gain alone, and does not read it.
    """
    max_similarity: float = Field(default=0.9, gt=0, lt=1)
    """A strategy is refused if its summary is more similar than this to one in its cell. The
    measure is the Jaccard similarity of character n-grams.
    """
    ngram: PositiveInt = 3
    """The number of characters in those n-grams."""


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


@lru_cache(maxsize=16_384)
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
    """A collection of the best strategies found so far, which keeps them varied.

    The strategies in it are called elites. They are sorted into cells by their descriptors, and
    each cell holds only a few.
    """

    def __init__(self, settings: ArchiveSettings | None = None) -> None:
        self.settings = settings or ArchiveSettings()
        self._elites: dict[str, Elite] = {}
        # What every admission and ranking asks of each elite.
        self._summaries: dict[str, str] = {}
        self._cells: dict[str, Descriptors] = {}
        self._diversities: dict[str, float] = {}
        self._similarities: dict[str, dict[str, float]] = {}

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
        """Offer a strategy, and return whether it was admitted or why it was not.

        It must pass the paper's novelty gate, value gate and global pruning (A.1.6).
        """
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

    def refill(self, offers: Iterable[tuple[Strategy, float]]) -> None:
        """Empty the archive, and offer it strategies with their gains until the pool is full."""
        for key in list(self._elites):
            self._remove(key)
        for strategy, gain in offers:
            if len(self) < min(self.settings.capacity, self.settings.pool_size):
                self.add(strategy, gain)

    def strategies(self) -> list[Strategy]:
        """Return all the strategies in the archive."""
        return [elite.strategy for elite in self._elites.values()]

    def pnd(self, strategy: Strategy, gain: float) -> PND:
        """Return a strategy's score from its gain, novelty and diversity (Eq. 9 and 22).

        Novelty is the distance to the nearest other elite.
        """
        others = self._elites.keys() - {strategy.id}
        return self._pnd(gain, self._nearest(strategy.summary, list(others)), diversity(strategy))

    def ranked(self) -> list[Elite]:
        """Return the elites, from the highest score down."""

        def score(key: str) -> float:
            nearest = max(self._similarities[key].values(), default=0.0)
            return self._pnd(self._elites[key].gain, nearest, self._diversities[key]).score

        return [self._elites[key] for key in sorted(self._elites, key=score, reverse=True)]

    def pool(self) -> tuple[Strategy, ...]:
        """Return the `pool_size` best strategies, among which the planner chooses."""
        return tuple(elite.strategy for elite in self.ranked()[: self.settings.pool_size])

    def sample(self, count: int, rng: np.random.Generator) -> list[Strategy]:
        """Draw up to `count` different strategies, all equally likely."""
        elites = self.strategies()
        return [elites[i] for i in rng.permutation(len(elites))[:count]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the archive to a JSON file."""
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
        """Read an archive from the file that `save` wrote."""
        with read_versioned(Path(path), *ARCHIVE_FORMAT) as saved:
            archive = cls(ArchiveSettings.model_validate(saved["settings"]))
            for elite in saved["elites"]:
                strategy = Strategy.model_validate(elite["strategy"])
                archive._insert(Elite(strategy, float(elite["gain"]), bool(elite["measured"])))
        return archive

    def _pnd(self, gain: float, nearest: float, variety: float) -> PND:
        reward, novelty = REWARD_SCALE * gain, 1 - nearest
        return PND(
            reward + self.settings.pnd_weight * (novelty + variety), reward, novelty, variety
        )

    def _nearest(self, summary: str, keys: list[str]) -> float:
        n = self.settings.ngram
        return max((similarity(summary, self._summaries[key], n) for key in keys), default=0.0)

    def _insert(self, elite: Elite) -> None:
        key, summary, n = elite.strategy.id, elite.strategy.summary, self.settings.ngram
        row = {other: similarity(summary, text, n) for other, text in self._summaries.items()}
        for other, value in row.items():
            self._similarities[other][key] = value
        self._elites[key], self._summaries[key], self._similarities[key] = elite, summary, row
        self._cells[key] = elite.strategy.descriptors
        self._diversities[key] = diversity(elite.strategy)

    def _remove(self, key: str) -> None:
        del self._elites[key], self._summaries[key], self._cells[key], self._diversities[key]
        for other in self._similarities.pop(key):
            del self._similarities[other][key]
