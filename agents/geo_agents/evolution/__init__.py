from geo_agents.evolution.coevolution import CoEvolution, EvolutionSettings, Iteration
from geo_agents.evolution.lm_evolver import EvolverSettings, LMEvolver
from geo_agents.evolution.operators import OPERATORS
from geo_agents.evolution.proposals import Family, Move, Parents, Proposal, propose_at_random

__all__ = [
    "OPERATORS",
    "CoEvolution",
    "EvolutionSettings",
    "EvolverSettings",
    "Family",
    "Iteration",
    "LMEvolver",
    "Move",
    "Parents",
    "Proposal",
    "propose_at_random",
]
