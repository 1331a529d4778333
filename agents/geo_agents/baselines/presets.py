"""The baselines' settings on GEO-Edit-v0, as benchmarks/tune_edit_agents.py chose them."""

from typing import Any

EDIT_PRESETS: dict[str, dict[str, Any]] = {
    "linucb": {"exploration": 0.5, "ridge": 1.0},
    "thompson": {"exploration": 0.5, "ridge": 0.1},
    "ppo": {"learning_rate": 1e-3, "ent_coef": 0.0, "n_epochs": 10},
    "maskable_ppo": {"learning_rate": 1e-3, "ent_coef": 0.02, "n_epochs": 10},
    "a2c": {"learning_rate": 4e-3, "ent_coef": 0.02, "n_steps": 8},
    "dqn": {"learning_rate": 5e-4, "exploration_fraction": 0.4, "batch_size": 256},
}
