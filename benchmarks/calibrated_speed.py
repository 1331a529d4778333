"""The calibrated engine's speed beside the other engines', and on long sources.

Loading a model is timed on no side. The extractive engine is as it was first released.
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np

from geo_env import load_tasks
from geo_env.engines import EngineRequest, open_engine
from geo_env.models import DEFAULT_MODEL, CallCache
from geo_env.scoring import split_sentences


def seconds(engine, pages):
    """For each call."""
    started = time.perf_counter()
    for query, sources in pages:
        engine.answer([EngineRequest(query, tuple(sources), engine.default_samples, 0)])
    return (time.perf_counter() - started) / len(pages)


def warm(spec):
    engine = open_engine(spec, CallCache(False))
    seconds(engine, [("What is this?", ("A warm-up.", "A test."))])
    return engine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    tasks, ours = load_tasks(data / "msmarco.json", "500-539"), warm("calibrated")
    new = [(task.query, task.sources) for task in tasks]
    edited = [(t.query, t.sources_with(" ".join(split_sentences(t.document)[::-1]))) for t in tasks]

    fresh, seen = seconds(ours, new), seconds(ours, edited)
    (long,) = load_tasks(data / "geobench_row.jsonl")
    many = json.loads((data / "gpt4o_answers.jsonl").read_bytes().splitlines()[0])
    for query, sources in ((long.query, long.sources), (many["query"], many["sources"])):
        first, again = (seconds(ours, [(query, sources)]) for _ in range(2))
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        size = f"{len(sources)} sources of {np.mean(list(map(len, sources))):,.0f} characters"
        print(f"{size}: {first:.1f} s, then {1000 * again:.0f} ms; {memory:.0f} MB in all")

    alone = warm("calibrated")
    drift = []
    for query, sources in new[:15]:
        for sentence in (s for source in sources for s in split_sentences(source)):
            alone.shares(query, [sentence, sentence])
        drift.append(
            np.abs(np.subtract(alone.shares(query, sources), ours.shares(query, sources))).max()
        )
    print(f"Reading each sentence alone moves a share by at most {100 * max(drift):.2f} points.")

    extractive, generative = (
        seconds(warm("extractive"), new),
        seconds(warm(DEFAULT_MODEL), edited[:3]),
    )
    print(f"a new task: {fresh:.3f} s against {extractive:.3f} s, {extractive / fresh:.1f}x")
    print(f"seen: {1000 * seen:.1f} ms against {generative:.1f} s, {generative / seen:,.0f}x")


if __name__ == "__main__":
    main()
