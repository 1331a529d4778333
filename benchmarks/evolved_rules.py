"""Does evolution find an edit rule that beats every seed? Each rule makes one edit.

Of each run's elites, the best on the validation tasks is compared on the test tasks with the seed
that does best there.
"""

import argparse

import numpy as np

import geo_agents
from geo_agents.baselines.fixed import OwnStrategy
from geo_env import EditEnv, edit_seeds
from geo_env.strategies import load_pool
from geo_training.results.statistics import estimate, paired_difference


def best(rules, split):
    env = EditEnv(split=split, strategies=rules)
    gains = {rule.name: geo_agents.evaluate(OwnStrategy(rule), env) for rule in rules}
    rule = max(rules, key=lambda rule: np.mean(gains[rule.name]))
    return rule, gains[rule.name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    seed, seeded = best(edit_seeds(), "test")
    print(f"The best seed, {seed.name}: {estimate(seeded).points()}")
    leads = []
    for run in parser.parse_args().runs:
        rule, gains = best([best(load_pool(run), "validation")[0]], "test")
        print(f"{rule.name} leads it by {paired_difference(gains, seeded).points()}")
        leads.append(np.subtract(gains, seeded))
    print(f"Over the runs: {estimate(leads).points()}")


if __name__ == "__main__":
    main()
