from functools import lru_cache
from typing import Self

from pydantic import NonNegativeInt

from geo_env.hashing import fingerprint
from geo_env.settings import Settings
from geo_env.strategies.descriptors import Descriptors, describe
from geo_env.strategies.genotype import Genotype
from geo_env.strategies.rendering import render_prompt, render_summary


class Lineage(Settings):
    """The record of how a strategy was bred."""

    parents: tuple[str, ...] = ()
    """The ids of its parents."""
    operators: tuple[str, ...] = ()
    """The operators that led to it from a seed, along each first parent."""
    generation: NonNegativeInt = 0
    """The number of generations since the seeds."""


class Strategy(Settings):
    """A way to rewrite a document: a genotype with a name and a history."""

    name: str
    """The name that reports and `info["applied"]` show."""
    genotype: Genotype
    """What the strategy asks of the rewriter."""
    lineage: Lineage = Lineage()
    """How the strategy was bred."""

    @property
    def id(self) -> str:
        """A hash that is the same for equal genotypes, whatever their names and histories."""
        return _identify(self.genotype)

    @property
    def summary(self) -> str:
        """A short description of the strategy, which is what critics read."""
        return render_summary(self.genotype)

    @property
    def prompt(self) -> str:
        """The instruction that the rewriter gets."""
        return render_prompt(self.genotype)

    @property
    def descriptors(self) -> Descriptors:
        """The properties that decide the strategy's cell in the archive."""
        return describe(self.genotype)

    @property
    def invents_facts(self) -> bool:
        """Whether it invites made-up statistics, quotations or sources."""
        return self.genotype.invents_facts

    def __deepcopy__(self, memo: object = None) -> Self:
        """All its parts are frozen, and the pool is in every info."""
        return self.__copy__()


@lru_cache(maxsize=4096)
def _identify(genotype: Genotype) -> str:
    return fingerprint(genotype.model_dump(exclude_defaults=True))[:16]
