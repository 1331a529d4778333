"""How often the audit's top missing point is one that the reference answer took from a rival.

A sentence counts as taken if an answer's sentence cites that rival, does not cite the page, and
has half of its content words beyond the query's.
"""

import argparse
from pathlib import Path

import numpy as np
from reference_answers import read_rows

from geo_env import load_tasks
from geo_env.engines import open_engine
from geo_env.models import CallCache
from geo_env.models.encoders import DEFAULT_RANKER, RelevanceRanker
from geo_env.scoring import parse_answer
from geo_training.pages.advice import missing_points, new_words
from geo_training.pages.contest import Contest, sentences_of
from geo_training.results.statistics import estimate, paired_difference


def taken(sentence, task, answers):
    words = new_words(sentence, task.query)
    rivals = {n for n, source in enumerate(task.sources) if sentence in sentences_of([source])}
    return np.mean(
        [
            any(
                rivals.intersection(said.sources)
                and task.target not in said.sources
                and len(words & new_words(said.text, task.query)) >= max(1, len(words) / 2)
                for said in parse_answer(answer, len(task.sources))
            )
            for answer in answers
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, nargs=2, default=(500, 700))
    options = parser.parse_args()
    tasks, answers = load_tasks(options.data / "msmarco.json"), {}
    for row in read_rows(options.data / "msmarco_answers.jsonl"):
        if row["edit"] == "untouched" and row["row"] in range(*options.rows):
            answers.setdefault(row["row"], []).append(row["answer"])
    cache = CallCache.at(None)
    engine, ranker = open_engine("calibrated", cache), RelevanceRanker(DEFAULT_RANKER, cache)

    hits = {"the audit": [], "the most relevant": [], "any": []}
    for row, found in answers.items():
        task = tasks[row]
        rivals = [sentences_of([source]) for source in task.sources]
        page, theirs = rivals.pop(task.target), [s for each in rivals for s in each]
        if points := missing_points(Contest.of(engine, task.query, page, rivals), page):
            best = theirs[np.argmax(ranker.score([(task.query, s) for s in theirs]))]
            for name, picks in zip(hits, ([points[0].sentence], [best], theirs), strict=True):
                hits[name].append(np.mean([taken(s, task, found) for s in picks]))
    print(f"The audit names a point on {len(hits['any'])} of {len(answers)} tasks. In percent:")
    for name, values in hits.items():
        less = paired_difference(hits["the audit"], values).points()
        print(f"{name}: {estimate(values).points()}; the audit less this: {less}")


if __name__ == "__main__":
    main()
