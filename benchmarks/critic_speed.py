"""The critic's one pass over 25 strategies, beside one pass for each, on a 1,000-token document."""

import argparse
import time
from statistics import fmean

import numpy as np

from geo_agents import LMCritic
from geo_agents.search.proposals import Parents, propose_at_random
from geo_env import load_tasks, seed_strategies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    critic = LMCritic(parser.parse_args().model)
    backbone = critic.backbone

    seeds, rng = seed_strategies(), np.random.default_rng(0)
    broods = [propose_at_random(Parents(seed, seeds[0]), 2, rng) for seed in seeds[1:]]
    strategies = [*seeds, *(proposal.child for brood in broods for proposal in brood)]
    tasks = load_tasks()[:5]
    tokens = backbone.encode(" ".join(source for task in tasks for source in task.sources))[:1000]
    query, document = tasks[0].query, backbone.tokenizer.decode(tokens)
    critic.score(query, "A warm-up.", strategies[:1])

    started = time.perf_counter()
    together = critic.score(query, document, strategies)
    halfway = time.perf_counter()
    alone = [critic.score(query, document, [strategy])[0] for strategy in strategies]
    packed, separate = halfway - started, time.perf_counter() - halfway

    summary_tokens = fmean(len(backbone.encode(strategy.summary)) for strategy in strategies)
    print(f"{critic.settings.model} on {backbone.device}: a document of {len(tokens)} tokens,")
    print(f"{len(strategies)} summaries of {summary_tokens:.0f} tokens on average")
    print(f"one pass each       {separate:.1f} s")
    print(f"one pass for all    {packed:.1f} s")
    print(f"largest difference  {np.abs(np.subtract(together, alone)).max():.0e}")
    print(f"{separate / packed:.1f}x")


if __name__ == "__main__":
    main()
