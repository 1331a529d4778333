"""Agents for the GEO environments: the parts of AgenticGEO."""

from geo_agents.agent import Agent, load
from geo_agents.archive import Archive, ArchiveSettings
from geo_agents.critic import CriticSettings, LMCritic
from geo_agents.evolution import CoEvolution, EvolutionSettings, EvolverSettings, LMEvolver
from geo_agents.planner import TabuPlanner

__all__ = [
    "Agent",
    "Archive",
    "ArchiveSettings",
    "CoEvolution",
    "CriticSettings",
    "EvolutionSettings",
    "EvolverSettings",
    "LMCritic",
    "LMEvolver",
    "TabuPlanner",
    "load",
]
