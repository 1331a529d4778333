"""The world of Generative Engine Optimization. Importing it registers the environments."""

from typing import TYPE_CHECKING, Any

import gymnasium

from geo_env import released
from geo_env.core import Evaluator, GainModel, Labelled, State
from geo_env.core.shares import predict_shares
from geo_env.envs import EditEnv, GEOEnv, ReplayEnv, SimEnv, TextEnv
from geo_env.errors import (
    BudgetExceededError,
    ConfigError,
    FilteredError,
    GEOError,
    ModelError,
    SpendingLimitError,
    StorageError,
    TaskError,
)
from geo_env.extras import require_extra
from geo_env.forwarding import forwarding, keep_modules
from geo_env.scoring import Impressions, impressions
from geo_env.strategies import Genotype, Strategy, edit_seeds, edit_strategy, seed_strategies
from geo_env.surrogate import FastCritic, Recording, load_recording
from geo_env.tasks import Task, load_tasks
from geo_env.text_reward import TextReward

if TYPE_CHECKING:
    from geo_env.envs.parallel import ParallelEditEnv

__all__ = [
    "BudgetExceededError",
    "ConfigError",
    "EditEnv",
    "Evaluator",
    "FastCritic",
    "FilteredError",
    "GEOEnv",
    "GEOError",
    "GainModel",
    "Genotype",
    "Impressions",
    "Labelled",
    "ModelError",
    "PooledCritic",
    "Recording",
    "ReplayEnv",
    "SimEnv",
    "SpendingLimitError",
    "State",
    "StorageError",
    "Strategy",
    "Task",
    "TaskError",
    "TextEnv",
    "TextReward",
    "edit_seeds",
    "edit_strategy",
    "impressions",
    "load_recording",
    "load_tasks",
    "parallel_env",
    "predict_shares",
    "seed_strategies",
]


def parallel_env(*dataset: Any, **arguments: Any) -> "ParallelEditEnv":
    """Make the PettingZoo environment in which every source's owner edits its own page.

    It takes the arguments of `ParallelEditEnv`. With no arguments it needs no model.
    """
    require_extra("multiagent", "pettingzoo", "parallel_env")
    from geo_env.envs.parallel import ParallelEditEnv

    return ParallelEditEnv(*dataset, **arguments)


keep_modules(released.MODULES)
if not TYPE_CHECKING:
    __getattr__ = forwarding(__name__, released.NAMES)

for _id, _name in (
    ("GEO", "GEO"),
    ("GEO-Edit", "Edit"),
    ("GEO-Sim", "Sim"),
    ("GEO-Replay", "Replay"),
    ("GEO-Text", "Text"),
):
    gymnasium.register(
        f"{_id}-v0",
        entry_point=f"geo_env.envs:{_name}Env",
        vector_entry_point=f"geo_env.envs:{_name}VectorEnv",
    )
