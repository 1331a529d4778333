"""The built-in run beside doing nothing and the best seed, on rows that played no part in it."""

import argparse

import geo_agents
from geo_agents.critic import mean_gains
from geo_env import Evaluator, load_recording, load_tasks
from geo_env.engines import open_engine
from geo_env.models import CallCache
from geo_env.rewriting import open_rewriter
from geo_env.strategies import load_pool
from geo_training import held_out
from geo_training.intervals import estimate, paired_difference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--split", default="600-699")
    options = parser.parse_args()

    cache, tasks = CallCache(True), load_tasks(options.dataset, options.split)
    evaluator = Evaluator(open_engine("extractive", cache), open_rewriter({"batch_size": 5}, cache))
    planner, pool = geo_agents.load(geo_agents.BUILT_IN_RUN), load_pool(geo_agents.BUILT_IN_RUN)
    means = mean_gains(list(load_recording().select("train").labels(chains=False)))
    best_seed = max(means, key=means.__getitem__)
    policies = {
        "doing nothing": held_out.do_nothing,
        "the built-in run": lambda states: planner.choose(states, pool),
        "the best seed": held_out.apply_once(best_seed),
    }

    gains = {}
    print(f"{len(tasks)} tasks, {evaluator.engine.name}, {evaluator.rewriter.name}")
    for name, policy in policies.items():
        episodes = held_out.play(evaluator, tasks, policy, max_rewrites=1, seed=0)
        gains[name] = [last.share - first.share for first, last in episodes]
        print(f"{name}: {estimate(gains[name]).points()}", flush=True)
    difference = paired_difference(gains["the built-in run"], gains["the best seed"])
    print(f"the built-in run less the best seed: {difference.points()}")


if __name__ == "__main__":
    main()
