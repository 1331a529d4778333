from geo_agents.evolution.coevolution import CoEvolution, EvolutionSettings, Iteration
from geo_agents.evolution.lm_evolver import EvolverSettings, LMEvolver
from geo_agents.evolution.operators import OPERATORS
from geo_agents.evolution.proposals import Family, Move, Parents, Proposal, propose_at_random
from geo_agents.evolution.racing import Racing, RacingSettings, Round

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
    "Racing",
    "RacingSettings",
    "Round",
    "propose_at_random",
]
