"""Critics in place of an engine."""

from geo_env.simulation.critics import CriticSpec, Pessimistic, open_critic, predict_shares
from geo_env.simulation.evidence import Evidence, Guess, Spreads
from geo_env.simulation.fast_critic import FastCritic
from geo_env.simulation.pooled_critic import PooledCritic
from geo_env.simulation.simulator import Simulator

__all__ = [
    "CriticSpec",
    "Evidence",
    "FastCritic",
    "Guess",
    "Pessimistic",
    "PooledCritic",
    "Simulator",
    "Spreads",
    "open_critic",
    "predict_shares",
]
