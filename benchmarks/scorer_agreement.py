"""How often our shares agree with those of the scorer of GEO-optim/GEO.

The data is JSON Lines. Each row has `answer`, `n_sources`, and that scorer's shares under `word`,
`pos` and `overall`.
"""

import argparse
import json
from pathlib import Path
from typing import get_args

from geo_env.scoring import Metric, impressions

METRICS: tuple[Metric, ...] = get_args(Metric)
TOLERANCES = (0.01, 0.0001)


def largest_gaps(line: str) -> dict[str, float]:
    """The largest difference in any source's share, for each metric and for all three."""
    row = json.loads(line)
    ours = impressions(row["answer"], row["n_sources"], uncited="uniform")
    gaps: dict[str, float] = {
        metric: max(abs(a - b) for a, b in zip(getattr(ours, metric), row[metric], strict=True))
        for metric in METRICS
    }
    return {**gaps, "all three": max(gaps.values())}


def main() -> None:
    """Print the agreement, and the lines that miss the wider tolerance."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the scored answers")
    path: Path = parser.parse_args().data
    if not path.is_file():
        parser.error(f"{path} is not a file. Pass a JSON Lines file of scored answers.")
    with path.open(encoding="utf-8") as lines:
        rows = {n: largest_gaps(line) for n, line in enumerate(lines, start=1) if line.strip()}
    if not rows:
        parser.error(f"{path} is empty. Pass a JSON Lines file of scored answers.")

    for tolerance in TOLERANCES:
        print(f"Every share within {tolerance}:")
        for name in (*METRICS, "all three"):
            agreed = sum(gaps[name] <= tolerance for gaps in rows.values())
            print(f"  {name:<10} {agreed}/{len(rows)}  {agreed / len(rows):.1%}")
    misses = [n for n, gaps in rows.items() if gaps["all three"] > TOLERANCES[0]]
    print(f"Lines beyond {TOLERANCES[0]}: {misses}")


if __name__ == "__main__":
    main()
