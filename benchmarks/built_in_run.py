"""The built-in run beside doing nothing and the best seed, on rows that played no part in it."""

import argparse

import geo_agents
from geo_agents.baselines.fixed import OwnStrategy
from geo_agents.search.ranking import mean_gains
from geo_env import GEOEnv, load_recording
from geo_training.results.statistics import estimate, paired_difference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--split", default="600-699")
    options = parser.parse_args()

    world = {"engine": "extractive", "rewriter": {"batch_size": 5}, "max_rewrites": 1}
    seeds = GEOEnv(options.dataset, split=options.split, **world)
    evolved = GEOEnv(seeds.tasks, strategies=geo_agents.BUILT_IN_RUN, **world)
    means = mean_gains(list(load_recording().select("train").labels(chains=False)))
    agents = {
        "doing nothing": (geo_agents.DoNothing(seeds), seeds),
        "the built-in run": (geo_agents.load(geo_agents.BUILT_IN_RUN), evolved),
        "the best seed": (OwnStrategy(max(means, key=means.__getitem__)), seeds),
    }

    gains, evaluator = {}, seeds.evaluator
    print(f"{len(seeds.tasks)} tasks, {evaluator.engine.name}, {evaluator.rewriter.name}")
    for name, (agent, env) in agents.items():
        gains[name] = geo_agents.evaluate(agent, env)
        print(f"{name}: {estimate(gains[name]).points()}", flush=True)
    difference = paired_difference(gains["the built-in run"], gains["the best seed"])
    print(f"the built-in run less the best seed: {difference.points()}")


if __name__ == "__main__":
    main()
