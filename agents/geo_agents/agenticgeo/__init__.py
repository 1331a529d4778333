"""The paper's agent. Its language models are imported late, since they load torch."""

from geo_agents.agenticgeo.coevolution import CoEvolution
from geo_agents.agenticgeo.settings import CriticSettings, EvolutionSettings, EvolverSettings

__all__ = ["CoEvolution", "CriticSettings", "EvolutionSettings", "EvolverSettings"]
