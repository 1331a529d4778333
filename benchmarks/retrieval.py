"""What agents' edits do to retrieval, on rows 500-699 of DATA/msmarco_facts.jsonl.

Each NAME=RUN is a run of `geo benchmark edits`, which knew of no retriever. Its pages are ranked
among the sources of all 700 rows.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

import geo_agents
from geo_agents.loops import play
from geo_env import EditEnv, Evaluator, load_tasks
from geo_env.core.retrieval import Retriever, RetrieverSettings
from geo_env.engines import open_engine
from geo_env.models import CallCache
from geo_training.results.statistics import estimate


def edited(tasks, run):
    env = EditEnv(tasks, strategies=run if (Path(run) / "archive.json").exists() else "edits")
    episodes = play(geo_agents.load(run), env, range(len(tasks)))
    return [episodes[row].state for row in range(len(tasks))]


def measured(evaluator, states):
    states = evaluator.measure(states)
    return np.array([[state.evaluation.rank, state.share] for state in states]).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="+", metavar="NAME=RUN")
    options = parser.parse_args()

    tasks, cache = load_tasks(options.data / "msmarco_facts.jsonl"), CallCache()
    runs, engine = (
        dict(each.split("=", 1) for each in options.runs),
        open_engine("calibrated", cache),
    )
    pages = {name: edited(tasks[500:], run) for name, run in runs.items()}
    originals = [replace(state, text=state.task.document) for state in next(iter(pages.values()))]
    print(f"{engine.name}, editor, {len(originals)} tasks")
    for model, top_k in product(("bm25", "encoder"), (5, 3)):
        retriever = Retriever(RetrieverSettings(model=model, top_k=top_k), tasks, cache)
        evaluator = Evaluator(engine, retriever=retriever)
        first_ranks, baselines = measured(evaluator, originals)
        print(f"{model}, top {top_k}: {np.mean(first_ranks <= top_k):.0%} retrieved untouched")
        for name, states in pages.items():
            ranks, shares = measured(evaluator, states)
            change = (ranks <= top_k).astype(float) - (first_ranks <= top_k)
            print(
                f"  {name:<14}rank better {np.mean(ranks < first_ranks):.0%},",
                f"worse {np.mean(ranks > first_ranks):.0%};",
                f"retrieved {estimate(change).points()} per 100, {np.sum(change < 0)} pages lost;",
                f"gain {estimate(shares - baselines).points()}",
                flush=True,
            )


if __name__ == "__main__":
    main()
