"""One owner's gain as its rivals adopt its policy, and what training among them wins back.

Each run is a MaskablePPO of `geo benchmark edits`. It is trained further on rows 0-499 of
DATA/msmarco_facts.jsonl, once among four rivals that keep the run's policy, and once among rivals
that do nothing. All are judged on rows 500-699, on the same deals of the facts.
"""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

import geo_agents
from geo_agents import AmongRivals
from geo_agents.loops import steps
from geo_env import load_tasks, parallel_env
from geo_env.engines import open_engine
from geo_env.models import CallCache
from geo_training.results.statistics import estimate

RIVALS = 4


def gains(world, agent, rival, adopters, deal):
    env, found = AmongRivals(world, rival, adopters), []
    for task in range(len(world.tasks)):
        start = env.reset(seed=1000 * deal + task, options={"task": task})
        found.append(sum(step.reward for step in steps(agent, env, *start)))
    return found


def trained_further(run, make_world, adopters, count, seed):
    agent, rival = geo_agents.load(run), geo_agents.load(run)
    envs = DummyVecEnv([lambda: AmongRivals(make_world(), rival, adopters)] * agent.model.n_envs)
    agent.model.set_env(envs)
    agent.model.set_random_seed(seed)
    agent.model.learn(count)
    return agent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--tasks", type=int, default=200)
    options = parser.parse_args()

    tasks, cache = load_tasks(options.data / "msmarco_facts.jsonl"), CallCache()
    shared = {"engine": open_engine("calibrated", cache), "cache": cache}
    test = parallel_env(tasks[500:][: options.tasks], **shared)
    swap = geo_agents.Swap(gym.make("GEO-Edit-v0"))
    learners = list(map(geo_agents.load, options.runs))
    print(f"{test.evaluator.engine.name}, editor, {len(test.tasks)} tasks, {len(learners)} deals")
    for name, agents in (("swap", [swap] * len(learners)), ("MaskablePPO", learners)):
        for adopters in range(RIVALS + 1):
            before = [gains(test, each, each, adopters, deal) for deal, each in enumerate(agents)]
            print(f"{name} with {adopters} rivals: {estimate(before).points()}", flush=True)

    after = {}
    for adopters in (RIVALS, 0):
        rows = []
        for deal, (run, rival) in enumerate(zip(options.runs, learners, strict=True)):
            agent = trained_further(
                run, lambda: parallel_env(tasks[:500], **shared), adopters, options.steps, deal
            )
            rows.append(gains(test, agent, rival, RIVALS, deal))
        after[adopters] = table = np.array(rows)
        print(
            f"trained among {adopters} rivals, judged among {RIVALS}: {estimate(table).points()},",
            f"a change of {estimate(table - before).points()}",
            flush=True,
        )
    print(f"what the rivals in training add: {estimate(after[RIVALS] - after[0]).points()}")


if __name__ == "__main__":
    main()
