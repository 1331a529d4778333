from geo_env.envs.base import StrategyEnv, TaskEnv
from geo_env.envs.edit import EditEnv
from geo_env.envs.live import GEOEnv
from geo_env.envs.replay import ReplayEnv
from geo_env.envs.simulated import SimEnv
from geo_env.envs.text import TextEnv
from geo_env.envs.vector import (
    EditVectorEnv,
    GEOVectorEnv,
    ReplayVectorEnv,
    SimVectorEnv,
    TaskVectorEnv,
    TextVectorEnv,
)

__all__ = [
    "EditEnv",
    "EditVectorEnv",
    "GEOEnv",
    "GEOVectorEnv",
    "ReplayEnv",
    "ReplayVectorEnv",
    "SimEnv",
    "SimVectorEnv",
    "StrategyEnv",
    "TaskEnv",
    "TaskVectorEnv",
    "TextEnv",
    "TextVectorEnv",
]
