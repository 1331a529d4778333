"""Critics in place of an engine."""

from geo_env.simulation.critics import CriticSpec, Pessimistic, open_critic, predict_shares
from geo_env.simulation.fast_critic import FastCritic
from geo_env.simulation.simulator import Simulator

__all__ = ["CriticSpec", "FastCritic", "Pessimistic", "Simulator", "open_critic", "predict_shares"]
