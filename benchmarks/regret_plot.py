"""Cumulative regret of the baselines on the simulator and the replay."""

import argparse
import tempfile
from contextlib import closing

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import geo_agents
from geo_agents.registry import find
from geo_env.wrappers import VectorRegretLogger, growth_exponent

AGENTS = ("random", "best_fixed", "linucb", "thompson", "ppo", "maskable_ppo", "a2c", "dqn")
TAGS = {"GEO-Sim-v0": "regret/predicted_cumulative", "GEO-Replay-v0": "regret/cumulative"}


def curve(name, kind, seed, episodes):
    with tempfile.TemporaryDirectory() as folder:
        with closing(VectorRegretLogger(gym.make_vec(name, 16), folder)) as envs:
            geo_agents.train(find(kind).agent_type(envs, seed=seed), envs, episodes[-1], seed)
        events = EventAccumulator(folder, size_guidance={"scalars": 0}).Reload().Scalars(TAGS[name])
    return np.interp(episodes, [e.step for e in events], [e.value for e in events])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--out", default="docs/images/regret.png")
    options = parser.parse_args()

    episodes = np.geomspace(16, options.episodes, 200).round().astype(int)
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), TAGS, strict=True):
        for kind in AGENTS:
            runs = np.array([curve(name, kind, seed, episodes) for seed in range(options.seeds)])
            exponent = growth_exponent(episodes, runs.mean(axis=0))
            axes.plot(episodes, runs.mean(axis=0) / 1000, label=f"{kind} ({exponent:.2f})")
            axes.fill_between(episodes, runs.min(axis=0) / 1000, runs.max(axis=0) / 1000, alpha=0.2)
            print(f"{name} {kind}: exponent {exponent:.2f}", flush=True)
        axes.set(title=name, xlabel="Episodes", ylabel=f"{TAGS[name]}, thousands of points")
        axes.legend(title="Agent (exponent)", fontsize="small")
    figure.savefig(options.out, dpi=110)


if __name__ == "__main__":
    main()
