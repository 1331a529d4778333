"""Our own agent, which treats every score as a noisy sample."""

from geo_agents.racing.evidence import Evidence, Guess, Spreads
from geo_agents.racing.pooled_critic import PooledCritic
from geo_agents.racing.rounds import Racing, RacingSettings

__all__ = ["Evidence", "Guess", "PooledCritic", "Racing", "RacingSettings", "Spreads"]
