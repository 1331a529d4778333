"""Breed the child that would be best if a guess at the traits' effects were right."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from geo_agents.racing.evidence import Guess
from geo_agents.search.operators import OPERATORS
from geo_agents.search.proposals import Move, Parents, descendant
from geo_env import Genotype, Strategy
from geo_env.strategies.genotype import Instruction

_CROSSOVERS = [Move(name) for name in OPERATORS if name.startswith("cx_")]


def climb(
    parent: Strategy, mates: Sequence[Strategy], guess: Guess, moves: int, rng: np.random.Generator
) -> Strategy:
    """Try a crossover and the most promising traits, keep what helps, and shed what harms."""
    own, additions = parent.genotype.traits(), _additions()
    promising = sorted((t for t in additions if t not in own), key=guess.effect, reverse=True)
    trials = [_CROSSOVERS[rng.integers(len(_CROSSOVERS))], *map(additions.__getitem__, promising)]
    child, value = parent, guess.gain_by_traits(parent)
    for move in trials[:moves]:
        bred = Parents(child, mates[int(rng.integers(len(mates)))]).breed(move).child
        if (promised := guess.gain_by_traits(bred)) > value + 1e-9:
            child, value = bred, promised
    harmful = [trait for trait in child.genotype.traits() if guess.worth(trait) < 0]
    lean = child.genotype.without(sorted(harmful, key=guess.worth)[:moves])
    return child if lean == child.genotype else descendant(lean, "mut_drop_traits", child)


@cache
def _additions() -> dict[str, Move]:
    """For each trait that the catalogue can write, the move that does."""
    plain = Strategy(name="plain", genotype=Genotype(instruction=Instruction(goal="Rewrite it")))
    parents = Parents(plain, plain)
    return {
        trait: move
        for moves in parents.moves().values()
        for move in moves
        for trait in parents.breed(move).child.genotype.traits()
        if trait not in plain.genotype.traits()
    }
