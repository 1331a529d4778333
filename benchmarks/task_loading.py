"""Time and memory to load 10,000 synthetic tasks of GEO-Bench's size, beside 1,000."""

import csv
import json
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet

from geo_env import load_tasks

SOURCE = "Each source has about seven thousand characters. " * 140


def write(path, count):
    sources = [{f"source_{n}": f"{i} {n} {SOURCE}" for n in range(5)} for i in range(count)]
    rows = [{"query": f"query {i}", "target": i % 5, **row} for i, row in enumerate(sources)]
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
        return
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)


def cost(path, count):
    write(path, count)
    tracemalloc.start()
    started = time.perf_counter()
    assert len(load_tasks(path)) == count
    seconds, peak = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak / 1e6])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("jsonl", "csv", "parquet"):
            small, large = (cost(Path(folder, f"tasks.{suffix}"), n) for n in (1000, 10_000))
            times, memory = large / small
            print(f"{suffix:8}{large[0]:.1f} s ({times:.1f}x), {large[1]:.0f} MB ({memory:.1f}x)")


if __name__ == "__main__":
    main()
