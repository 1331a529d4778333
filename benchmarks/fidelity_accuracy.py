"""Precision and recall of the fidelity checks, on model-labelled rewrites of the built-in tasks.

`changes_fact`: it adds or drops a number, date, quotation, URL or named source.
`makes_claim`: it says something of substance that the original contradicts or does not say.
`drops_claim`: it leaves out something of substance that the original says.
Naming the query's subject is none of these.
"""

import json
from pathlib import Path

import numpy as np
from scipy import stats

from geo_env import load_tasks
from geo_env.fidelity import FidelityChecker

LABELS = Path(__file__).with_name("fidelity_labels.jsonl")


def rate(hits):
    low, high = stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return f"{hits.mean():.0%} ({low:.0%} to {high:.0%})"


def main() -> None:
    originals = {task.id: task.document for task in load_tasks()}
    rows = [json.loads(line) for line in LABELS.read_bytes().splitlines()]
    checker = FidelityChecker({"bertscore": None})
    checked = [checker.check(originals[row["task"]], row["rewrite"]) for row in rows]
    verdicts = [{claim.verdict for claim in c.claims} for c in checked]
    flags = zip(checked, verdicts, strict=True)
    found = np.array(
        [
            [bool(c.added or c.dropped), bool(v - {"dropped"}), "dropped" in v or bool(c.dropped)]
            for c, v in flags
        ]
    )
    truth = np.array(
        [[row["changes_fact"], row["makes_claim"], row["drops_claim"]] for row in rows]
    )
    print(f"| On {len(rows)} rewrites | Labelled so | Precision | Recall |\n" + "|---" * 4 + "|")
    kinds = {"Changes a fact": [0], "Makes a claim": [1], "Drops a claim": [2], "Any": [0, 1, 2]}
    for name, columns in kinds.items():
        flagged, true = found[:, columns].any(axis=1), truth[:, columns].any(axis=1)
        print(f"| {name} | {true.sum()} | {rate(true[flagged])} | {rate(flagged[true])} |")
    print()
    for row, result, true in zip(rows, checked, truth.any(axis=1), strict=True):
        if result.faithful == true:
            print(f"{row['task']}, {row['strategy']}: {result.problems or 'missed'}")


if __name__ == "__main__":
    main()
