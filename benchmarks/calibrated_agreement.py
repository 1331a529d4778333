"""How well the cheap engines agree with large ones' answers that no fit has seen.

Every call is cached, so it resumes.
"""

import argparse
from pathlib import Path

from reference_answers import TEST, gpt4o, msmarco, trec

from geo_env import predict_shares
from geo_env.engines import open_engine
from geo_env.models import DEFAULT_MODEL, CallCache
from geo_training.calibrate.agreement import agreement, bm25, observed, tables
from geo_training.calibrate.answers import UNTOUCHED
from geo_training.results.tables import markdown

SETS = {
    "msmarco": lambda data: msmarco(data, TEST),
    "trec": trec,
    "gpt4o": lambda data: gpt4o(data)[:50],
    # A generative engine is slow, so it meets only a few untouched pages.
    "generative": lambda data: [e for e in msmarco(data, TEST[:60]) if e.edit == UNTOUCHED],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    options, cache = parser.parse_args(), CallCache()

    for name in options.sets:
        examples, found = SETS[name](options.data), {}
        specs = {"Calibrated": "calibrated", "Extractive": "extractive"}
        if name == "generative":
            specs["SmolLM2-360M"] = {"model": DEFAULT_MODEL, "max_tokens": 48}
        for label, spec in specs.items():
            engine, samples = open_engine(spec, cache), 3 if isinstance(spec, dict) else None
            shares = [
                predict_shares(e.task.query, e.task.sources, engine, samples=samples)
                for e in examples
            ]
            found[label] = agreement(examples, shares)
        found["BM25"] = agreement(examples, [bm25(each.task) for each in examples])
        print(*map(markdown, tables(found, observed(examples), name)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
