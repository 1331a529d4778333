"""The edit benchmark in one process, in two, and on a two-node Ray cluster on 127.0.0.1.

Each process has one thread, and each time includes starting the command and its workers.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import ray_cluster


def timed(*settings):
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("geo"), "benchmark", "edits", *settings]
        started = time.perf_counter()
        subprocess.run([*command, "--out", folder], check=True, capture_output=True)
        return time.perf_counter() - started, Path(folder, "results.json").read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "settings", nargs="*", default=["agents=swap,linucb,maskable_ppo", "seeds=4"]
    )
    settings = parser.parse_args().settings
    os.environ["OMP_NUM_THREADS"] = "1"

    serial, expected = timed(*settings)
    print(f"one process: {serial:.0f} s")
    found = {"jobs=2": timed(*settings, "jobs=2")}
    with ray_cluster.two_nodes() as (address, _):
        found["two Ray nodes"] = timed(*settings, f"ray={address}")
    for way, (seconds, results) in found.items():
        same = "the same" if results == expected else "DIFFERENT"
        print(f"{way}: {seconds:.0f} s, {serial / seconds:.2f}x, {same} results")


if __name__ == "__main__":
    main()
