"""The world of Generative Engine Optimization. Importing it registers `GEO-v0`."""

import gymnasium

from geo_env.core import Evaluator, GainModel, Labelled, State
from geo_env.envs import GEOEnv
from geo_env.errors import (
    BudgetExceededError,
    ConfigError,
    GEOError,
    ModelError,
    SpendingLimitError,
    StorageError,
    TaskError,
)
from geo_env.recordings import Recording, load_recording
from geo_env.scoring import Impressions, impressions
from geo_env.strategies import Genotype, Strategy, seed_strategies
from geo_env.tasks import Task, load_tasks

__all__ = [
    "BudgetExceededError",
    "ConfigError",
    "Evaluator",
    "GEOEnv",
    "GEOError",
    "GainModel",
    "Genotype",
    "Impressions",
    "Labelled",
    "ModelError",
    "Recording",
    "SpendingLimitError",
    "State",
    "StorageError",
    "Strategy",
    "Task",
    "TaskError",
    "impressions",
    "load_recording",
    "load_tasks",
    "seed_strategies",
]

gymnasium.register(
    "GEO-v0", entry_point="geo_env.envs:GEOEnv", vector_entry_point="geo_env.envs:GEOVectorEnv"
)
