from geo_agents.critic.labels import Labelled, mean_gains
from geo_agents.critic.lm_critic import CriticSettings, LMCritic
from geo_agents.critic.ranking import ndcg, ranking_quality

__all__ = [
    "CriticSettings",
    "LMCritic",
    "Labelled",
    "mean_gains",
    "ndcg",
    "ranking_quality",
]
