"""The large model's blind verdicts on agents' pages, beside the calibrated engine's."""

import json
from pathlib import Path

import numpy as np

from geo_training.results.statistics import estimate
from geo_training.results.tables import Table

RESULT = Path(__file__).parent / "results" / "blind_edits.json"
CALIBRATED, LARGE = 0, 1


def blind_tables(results, standings):
    shares = json.loads(RESULT.read_bytes())["shares"]

    def lead(dataset, engine, agent, other="noop"):
        ours, theirs = shares[dataset].get(agent), shares[dataset][other]
        if not ours or agent == other:
            return ""
        return estimate([ours[task][engine] - theirs[task][engine] for task in theirs]).points()

    def mean_share(dataset, agent):
        return np.mean([row[LARGE] for row in shares[dataset][agent].values()])

    for dataset, by_agent in shares.items():
        yield Table(
            dataset,
            f"Tasks: {len(by_agent['noop'])} of {dataset}_facts.jsonl. The large model gives the "
            f"untouched pages {100 * mean_share(dataset, 'noop'):.1f} points.",
            ["Agent", "Calibrated gain", "Large model's gain", "Its lead over swap"],
            [
                [
                    agent,
                    lead(dataset, CALIBRATED, agent),
                    lead(dataset, LARGE, agent),
                    lead(dataset, LARGE, agent, "swap"),
                ]
                for agent in sorted(by_agent, key=lambda agent: -mean_share(dataset, agent))
                if agent != "noop"
            ],
        )
    (arena,) = results.arenas
    rows = sorted(standings[arena.name], key=lambda row: -row.gains[results.metric].mean)
    yield Table(
        "headline",
        f"Tasks: {len(arena.task_ids)} held-out ones of MS MARCO. Rewriter: the editor. Seeds: "
        f"{len(results.seeds)}, of which the large model judged the first.",
        ["Agent", "Calibrated engine", "Against swap", "Large model, blind"],
        [
            [
                row.agent,
                row.gains[results.metric].points(),
                "ceiling" * (row.agent in arena.unranked)
                or (row.against_reference.verdict if row.against_reference else ""),
                lead("msmarco", LARGE, row.agent),
            ]
            for row in rows
        ],
    )
