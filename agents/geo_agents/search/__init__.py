"""What the agents that evolve strategies share: the archive, the operators and the planner."""

from geo_agents.search.archive import Archive, ArchiveSettings
from geo_agents.search.operators import OPERATORS
from geo_agents.search.planner import TabuPlanner

__all__ = ["OPERATORS", "Archive", "ArchiveSettings", "TabuPlanner"]
