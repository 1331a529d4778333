from functools import lru_cache
from typing import Self

from pydantic import NonNegativeInt

from geo_env.hashing import fingerprint
from geo_env.settings import Settings
from geo_env.strategies.descriptors import Descriptors, describe
from geo_env.strategies.genotype import Genotype
from geo_env.strategies.rendering import render_prompt, render_summary


class Lineage(Settings):
    parents: tuple[str, ...] = ()  # ids
    operators: tuple[str, ...] = ()  # from the seed down, along the first parent
    generation: NonNegativeInt = 0


class Strategy(Settings):
    """A genotype, with a name and a history."""

    name: str
    genotype: Genotype
    lineage: Lineage = Lineage()

    @property
    def id(self) -> str:
        """The same for equal genotypes, whatever their names and histories."""
        return _identify(self.genotype)

    @property
    def summary(self) -> str:
        return render_summary(self.genotype)

    @property
    def prompt(self) -> str:
        return render_prompt(self.genotype)

    @property
    def descriptors(self) -> Descriptors:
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
