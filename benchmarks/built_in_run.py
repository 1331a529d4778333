"""Train the run that ships with the package, with the default preset on the calibrated engine.

It prints the held-out gain, and copies the agent, which holds no text of its tasks.
"""

import argparse
import shutil
from pathlib import Path

from rich.console import Console

import geo_agents
from geo_training.config import load_config
from geo_training.results.summary import load_results
from geo_training.results.terminal import print_run
from geo_training.train import train

TASKS = ["train_split=0-399", "test_split=500-699", "test_tasks=60"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()

    changes = [f"dataset={options.dataset}", "engine=calibrated", *TASKS]
    train(load_config("default", changes), options.out)
    print_run(load_results(options.out), Console(markup=False))
    for name in ("agent.json", "archive.json"):
        shutil.copy(options.out / name, geo_agents.BUILT_IN_RUN)
    shutil.copytree(options.out / "critic", geo_agents.BUILT_IN_RUN / "critic", dirs_exist_ok=True)


if __name__ == "__main__":
    main()
