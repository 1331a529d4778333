"""Parents, the moves open to them, and the children that result."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from geo_agents.search.operators import ALL_OPERATORS, operators_for
from geo_env import Genotype, State, Strategy, seed_strategies
from geo_env.strategies import Lineage


class Move(NamedTuple):
    operator_id: str
    value: str = ""


@dataclass(frozen=True)
class Proposal:
    move: Move
    child: Strategy

    @property
    def action(self) -> dict[str, Any]:
        """The evolver's output in the form of A.1.8."""
        genotype = self.child.genotype.model_dump(mode="json")
        return {"operator_id": self.move.operator_id, "child_genotype": genotype}


@dataclass(frozen=True)
class Parents:
    """A parent, and the mate that crossover draws on."""

    parent: Strategy
    mate: Strategy

    def changes(self, move: Move) -> bool:
        return self._genotype(move) != self.parent.genotype

    def moves(self) -> dict[str, list[Move]]:
        """By operator, the moves from the catalogue that change the parent."""
        moves = {
            key: [Move(key, value) for value in operator.values if self.changes(Move(key, value))]
            for key, operator in operators_for(self.parent.genotype).items()
        }
        return {key: options for key, options in moves.items() if options}

    def breed(self, move: Move) -> Proposal:
        genotype = self._genotype(move)
        parents = (self.parent, self.mate) if move.operator_id.startswith("cx_") else (self.parent,)
        return Proposal(move, descendant(genotype, move.operator_id, *parents))

    def _genotype(self, move: Move) -> Genotype:
        edit = ALL_OPERATORS[move.operator_id].edit
        return edit(self.parent.genotype, self.mate.genotype, move.value)


@dataclass(frozen=True)
class Family:
    """Siblings bred in one context, each with its advantage: what the evolver learns from."""

    state: State
    parents: Parents
    moves: tuple[Move, ...]
    advantages: tuple[float, ...]


def descendant(genotype: Genotype, operator_id: str, *parents: Strategy) -> Strategy:
    lineage = Lineage(
        parents=tuple(parent.id for parent in parents),
        operators=(*parents[0].lineage.operators, operator_id),
        generation=1 + max(parent.lineage.generation for parent in parents),
    )
    if genotype.edit:
        return Strategy(name=genotype.edit.name, genotype=genotype, lineage=lineage)
    child = Strategy(name=_stem(genotype.instruction.goal), genotype=genotype, lineage=lineage)
    return child.model_copy(update={"name": f"{child.name}-{child.id[:6]}"})


@lru_cache(maxsize=256)
def _stem(goal: str) -> str:
    """By the goal, as a child keeps its seed's type even when it has none of its traits left."""
    seeds = {seed.genotype.instruction.goal: seed.name for seed in seed_strategies()}
    return seeds.get(goal) or "_".join(re.findall(r"\w+", goal.lower())[:4])


def propose_at_random(parents: Parents, count: int, rng: np.random.Generator) -> list[Proposal]:
    """Symbolic mutation and crossover: `count` different operators, all equally likely."""
    options = list(parents.moves().values())
    drawn = [options[i] for i in rng.permutation(len(options))[:count]]
    return [parents.breed(moves[rng.integers(len(moves))]) for moves in drawn]
