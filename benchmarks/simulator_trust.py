"""How far to trust the simulator, on the built-in recording's test tasks.

First the fast critic's ranking of the seeds against the engine's. Then, for policies trained in
the simulator, the predicted gain beside the real one on GEO-v0. The cache makes it resumable.
"""

import argparse

import gymnasium as gym
import numpy as np
from scipy import stats

import geo_agents
from geo_agents.registry import find
from geo_agents.search.planner import TabuPlanner, stop_unless_positive
from geo_agents.search.ranking import ranking_quality
from geo_env import FastCritic, load_recording, load_tasks
from geo_env.surrogate import Pessimistic, task_digest
from geo_training.results.statistics import estimate, paired_difference

AGENTS = "best_fixed,planner,linucb,thompson,ppo,maskable_ppo,a2c,dqn"


def interval(values):
    found = estimate(values)
    return f"{found.mean:.2f} ({found.low:.2f} to {found.high:.2f})"


def print_ranking(recording):
    critic, pool = FastCritic.load(), recording.pool
    train, test = (list(recording.select(s).labels(chains=False)) for s in ("train", "test"))
    means = np.mean([row.gains for row in train], axis=0)
    gains = np.array([row.gains for row in test])
    predicted = critic.predict([row.state for row in test], pool)
    varied = np.ptp(gains, axis=1) > 0
    quality = ranking_quality(critic, test, dict(zip(pool, means, strict=True)))
    print(f"{varied.sum()} of {len(test)} test tasks have gains that differ.\n")
    print("| Ranking | Spearman in a task | NDCG@1 | NDCG@3 | NDCG@5 |\n" + "|---" * 5 + "|")
    for name, scores in {"critic": predicted, "context_blind": [means] * len(test)}.items():
        pairs = zip(np.array(scores)[varied], gains[varied], strict=True)
        cells = [[stats.spearmanr(*pair).statistic for pair in pairs], *quality[name].values()]
        print(f"| {name} | {' | '.join(map(interval, cells))} |")
    print(f"| random | 0 | {' | '.join(map(interval, quality['random'].values()))} |")
    overall = stats.spearmanr(predicted.ravel(), gains.ravel()).statistic
    print(f"\nSpearman over all pairs of task and seed: {overall:.2f}\n")


def trained(kind, pessimism, episodes, steps):
    if kind == "planner":
        return TabuPlanner(Pessimistic(FastCritic.load(), pessimism), stop_unless_positive)
    envs = gym.make_vec("GEO-Sim-v0", 16, pessimism=pessimism, max_rewrites=steps)
    agent = find(kind).agent_type(envs)
    geo_agents.train(agent, envs, episodes)
    return agent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="the file that the recording was made from")
    parser.add_argument("--split", default="500-599")
    parser.add_argument("--agents", default=AGENTS)
    parser.add_argument("--pessimism", type=float, nargs="+", default=[0, 1])
    parser.add_argument("--episodes", type=int, default=20_000)
    parser.add_argument("--max-rewrites", type=int, default=1)
    options = parser.parse_args()

    recording, tasks = load_recording(), load_tasks(options.dataset, options.split)
    print_ranking(recording)
    tested = recording.select("test")
    by_digest = {recorded.digest: recorded for recorded in tested.tasks}
    tested.tasks = [by_digest[task_digest(task)] for task in tasks]
    steps = {"max_rewrites": options.max_rewrites}
    # As in the recording, so that its first rewrites come from the cache if they are there.
    live = gym.make(
        "GEO-v0", dataset=tasks, engine="extractive", rewriter={"batch_size": 5}, **steps
    )
    print(f"Points on {len(tasks)} tasks.\n")
    print("| Policy | Pessimism | Predicted | Real | Predicted minus real |\n" + "|---" * 5 + "|")
    for kind in options.agents.split(","):
        for pessimism in options.pessimism:
            agent = trained(kind, pessimism, options.episodes, options.max_rewrites)
            world = {"recording": tested, "split": "test", "critic": FastCritic.load()}
            sim = gym.make("GEO-Sim-v0", pessimism=pessimism, **world, **steps)
            predicted, real = (geo_agents.evaluate(agent, env) for env in (sim, live))
            cells = [estimate(predicted), estimate(real), paired_difference(predicted, real)]
            row = " | ".join(cell.points() for cell in cells)
            print(f"| {kind} | {pessimism:g} | {row} |", flush=True)


if __name__ == "__main__":
    main()
