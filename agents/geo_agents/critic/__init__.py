from geo_agents.critic.labels import mean_gains
from geo_agents.critic.lm_critic import CriticSettings, LMCritic
from geo_agents.critic.ranking import ndcg, ranking_quality
from geo_env import Labelled

__all__ = [
    "CriticSettings",
    "LMCritic",
    "Labelled",
    "mean_gains",
    "ndcg",
    "ranking_quality",
]
