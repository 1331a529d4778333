"""The agents to compare yours with."""

from geo_agents.baselines.bandits import LinearThompson, LinUCB
from geo_agents.baselines.editing import MostRelevant, Swap
from geo_agents.baselines.fixed import BestFixed, DoNothing, Fixed, RandomAgent
from geo_agents.baselines.reinforcement import A2C, DQN, PPO, MaskablePPO
from geo_agents.baselines.sequences import BestSequence, Greedy, Optimal

__all__ = [
    "A2C",
    "DQN",
    "PPO",
    "BestFixed",
    "BestSequence",
    "DoNothing",
    "Fixed",
    "Greedy",
    "LinUCB",
    "LinearThompson",
    "MaskablePPO",
    "MostRelevant",
    "Optimal",
    "RandomAgent",
    "Swap",
]
