"""Agents for the GEO environments: racing, the parts of AgenticGEO, and baselines."""

from geo_agents.agent import BUILT_IN_RUN, load
from geo_agents.archive import Archive, ArchiveSettings
from geo_agents.baselines import (
    A2C,
    DQN,
    PPO,
    BestFixed,
    DoNothing,
    Fixed,
    LinearThompson,
    LinUCB,
    MaskablePPO,
    RandomAgent,
)
from geo_agents.critic import CriticSettings, LMCritic
from geo_agents.evolution import (
    CoEvolution,
    EvolutionSettings,
    EvolverSettings,
    LMEvolver,
    Racing,
    RacingSettings,
)
from geo_agents.interface import Agent
from geo_agents.loops import evaluate, train
from geo_agents.planner import TabuPlanner
from geo_agents.sb3 import SB3VecEnv
from geo_env import FastCritic

__all__ = [
    "A2C",
    "BUILT_IN_RUN",
    "DQN",
    "PPO",
    "Agent",
    "Archive",
    "ArchiveSettings",
    "BestFixed",
    "CoEvolution",
    "CriticSettings",
    "DoNothing",
    "EvolutionSettings",
    "EvolverSettings",
    "FastCritic",
    "Fixed",
    "LMCritic",
    "LMEvolver",
    "LinUCB",
    "LinearThompson",
    "MaskablePPO",
    "Racing",
    "RacingSettings",
    "RandomAgent",
    "SB3VecEnv",
    "TabuPlanner",
    "evaluate",
    "load",
    "train",
]
