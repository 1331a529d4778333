"""Optimize each task's target against its rivals, and look for facts that it did not have.

Beside the product's own check, it compares the raw runs of digits and the quotation marks.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

import geo_training
from geo_env import load_tasks
from geo_env.fidelity import compare_facts
from geo_training.results.statistics import estimate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--split", default="all")
    parser.add_argument("--attempts", type=int, default=6)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()

    totals, measured, predicted = Counter(), [], []
    for task in load_tasks(options.dataset, options.split):
        (folder := options.out / task.id).mkdir(parents=True, exist_ok=True)
        files = [folder / f"source-{n + 1}.txt" for n in range(len(task.sources))]
        for file, source in zip(files, task.sources, strict=True):
            file.write_text(source, encoding="utf-8")
        page = files.pop(task.target)
        result = geo_training.optimize(
            page, task.query, rivals=files, out=folder, max_attempts=options.attempts
        )
        before, after = task.document, " ".join(passage.after for passage in result.passages)
        digits = [set(re.findall(r"\d+", text)) for text in (before, after)]
        marks = [len(re.findall('["“”]', text)) for text in (before, after)]
        added = [*compare_facts(before, after)[0], *digits[1] - digits[0]]
        added += ["quotation marks"] * (marks[1] > marks[0])
        kept = sum(attempt.kept for attempt in result.attempts)
        gain = result.measurement.overall.gain.points()
        print(f"{task.id}: {result.verdict}, {gain}, {kept} accepted, added {added}", flush=True)
        totals.update({result.verdict: 1, "with added facts": bool(added)})
        totals.update(rewrites=len(result.attempts), accepted=kept, passages=len(result.passages))
        if kept:
            measured.append(result.measurement.overall.gain.mean)
            predicted.append(result.predicted_gain)
    print(dict(totals))
    for name, gains in {"Measured": measured, "Predicted": predicted}.items():
        if len(gains) > 1:
            print(f"{name} on {len(gains)} rewritten pages: {estimate(gains).points()}")


if __name__ == "__main__":
    main()
