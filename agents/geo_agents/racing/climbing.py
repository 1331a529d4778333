"""Breed the child that would be best if a guess at the traits' effects were right."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from geo_agents.racing.evidence import Guess
from geo_agents.search.operators import operators_for
from geo_agents.search.proposals import Move, Parents, descendant
from geo_env import Genotype, Strategy, edit_strategy
from geo_env.strategies.genotype import Instruction

_PLAIN_PROMPT = Strategy(
    name="plain", genotype=Genotype(instruction=Instruction(goal="Rewrite it"))
)


def climb(
    parent: Strategy, mates: Sequence[Strategy], guess: Guess, moves: int, rng: np.random.Generator
) -> Strategy:
    """Try a crossover and the most promising traits, keep what helps, and shed what harms."""
    rule, own = parent.genotype.edit, parent.genotype.traits()
    additions = _additions(edit_strategy(rule.operation) if rule else _PLAIN_PROMPT)
    crossovers = [Move(name) for name in operators_for(parent.genotype) if name.startswith("cx_")]
    promising = sorted((t for t in additions if t not in own), key=guess.effect, reverse=True)
    trials = [crossovers[rng.integers(len(crossovers))], *map(additions.__getitem__, promising)]
    child, value = parent, guess.gain_by_traits(parent)
    for move in trials[:moves]:
        bred = Parents(child, mates[int(rng.integers(len(mates)))]).breed(move).child
        if (promised := guess.gain_by_traits(bred)) > value + 1e-9:
            child, value = bred, promised
    harmful = [trait for trait in child.genotype.traits() if guess.worth(trait) < 0]
    lean = child.genotype.without(sorted(harmful, key=guess.worth)[:moves])
    return child if lean == child.genotype else descendant(lean, "mut_drop_traits", child)


@cache
def _additions(plain: Strategy) -> dict[str, Move]:
    """For each trait that the catalogue can write, the move that does."""
    parents = Parents(plain, plain)
    return {
        trait: move
        for moves in parents.moves().values()
        for move in moves
        for trait in parents.breed(move).child.genotype.traits()
        if trait not in plain.genotype.traits()
    }
