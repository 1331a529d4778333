"""Try settings of the learners on GEO-Edit-v0's validation tasks, and print the best of each.

The winners are in geo_agents/baselines/presets.py and in
configs/edits.yaml. It resumes.
"""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np

from geo_training.benchmark import benchmark, load_benchmark_config

ON_POLICY = {"learning_rate": [1e-3, 4e-3], "ent_coef": [0.0, 0.02], "n_epochs": [4, 10]}
SETTINGS = {
    "linucb": {"exploration": [0.02, 0.05, 0.15, 0.5], "ridge": [0.1, 1.0]},
    "thompson": {"exploration": [0.02, 0.05, 0.15, 0.5], "ridge": [0.1, 1.0]},
    "ppo": ON_POLICY,
    "maskable_ppo": ON_POLICY,
    "a2c": {"learning_rate": [1e-3, 4e-3], "ent_coef": [0.0, 0.02], "n_steps": [3, 8]},
    "dqn": {
        "learning_rate": [5e-4, 2e-3],
        "exploration_fraction": [0.1, 0.4],
        "batch_size": [64, 256],
    },
}
RUN_SETTINGS = {
    "racing": {
        "stop": ["positive", "fixed"],
        "racing.specialists": [0, 8],
        "racing.spreads.trait": [0.003, 0.03],
    },
    "agenticgeo": {
        "stop": ["marginal", "positive", "fixed"],
        "evolution.centre_gains": [False, True],
    },
}


def tries(agent):
    grid = RUN_SETTINGS.get(agent) or {f"agent_settings.{k}": v for k, v in SETTINGS[agent].items()}
    for values in product(*grid.values()):
        yield dict(zip(grid, values, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=[*SETTINGS, *RUN_SETTINGS])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()

    for agent in options.agents:
        changes = [
            "test_split=validation",
            f"seeds={options.seeds}",
            "agents=swap",
            "evaluations=0",
        ]
        for number, settings in enumerate(listed := list(tries(agent))):
            for key, value in ({"agent": agent} | settings).items():
                changes.append(f"variants.try_{number}.{key}={json.dumps(value)}")
        (arena,) = benchmark(load_benchmark_config("edits", changes), options.out / agent).arenas
        gains = [100 * arena.gains(f"try_{n}", "overall").mean() for n in range(len(listed))]
        for number in np.argsort(gains)[::-1]:
            print(f"{agent} {gains[number]:+.2f} {listed[number]}", flush=True)


if __name__ == "__main__":
    main()
