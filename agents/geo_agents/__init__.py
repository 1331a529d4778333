"""Agents for the GEO environments: racing, the parts of AgenticGEO, and baselines."""

from typing import TYPE_CHECKING

from geo_agents import released
from geo_agents.agenticgeo import CoEvolution, CriticSettings, EvolutionSettings, EvolverSettings
from geo_agents.baselines import (
    A2C,
    DQN,
    PPO,
    BestFixed,
    BestSequence,
    DoNothing,
    Fixed,
    Greedy,
    LinearThompson,
    LinUCB,
    MaskablePPO,
    MostRelevant,
    Optimal,
    RandomAgent,
    Swap,
)
from geo_agents.interface import Agent
from geo_agents.loops import evaluate, train
from geo_agents.offline import export_minari
from geo_agents.racing import PooledCritic, Racing, RacingSettings
from geo_agents.registry import BUILT_IN_RUN, load
from geo_agents.rivals import AmongRivals
from geo_agents.search import Archive, ArchiveSettings, TabuPlanner
from geo_env import FastCritic
from geo_env.forwarding import forwarding, keep_modules

if TYPE_CHECKING:
    from geo_agents.agenticgeo.lm_critic import LMCritic
    from geo_agents.agenticgeo.lm_evolver import LMEvolver
    from geo_agents.sb3 import SB3VecEnv
else:
    _NEED_TORCH = {
        "geo_agents.agenticgeo.lm_critic": "LMCritic",
        "geo_agents.agenticgeo.lm_evolver": "LMEvolver",
        "geo_agents.sb3": "SB3VecEnv",
    }
    __getattr__ = forwarding(__name__, _NEED_TORCH)
keep_modules(released.MODULES)

__all__ = [
    "A2C",
    "BUILT_IN_RUN",
    "DQN",
    "PPO",
    "Agent",
    "AmongRivals",
    "Archive",
    "ArchiveSettings",
    "BestFixed",
    "BestSequence",
    "CoEvolution",
    "CriticSettings",
    "DoNothing",
    "EvolutionSettings",
    "EvolverSettings",
    "FastCritic",
    "Fixed",
    "Greedy",
    "LMCritic",
    "LMEvolver",
    "LinUCB",
    "LinearThompson",
    "MaskablePPO",
    "MostRelevant",
    "Optimal",
    "PooledCritic",
    "Racing",
    "RacingSettings",
    "RandomAgent",
    "SB3VecEnv",
    "Swap",
    "TabuPlanner",
    "evaluate",
    "export_minari",
    "load",
    "train",
]
