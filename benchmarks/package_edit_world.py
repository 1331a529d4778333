"""Make the numbers that GEO-Edit-v0 plays by default again, from DATA/msmarco_facts.jsonl."""

import argparse
from pathlib import Path

from rich.progress import track

from geo_env import load_tasks
from geo_env.engines import open_engine
from geo_env.models import CallCache
from geo_env.rewriting import Editor, EditorSettings
from geo_env.surrogate.edit_world import (
    PACKAGED_EDITS,
    PACKAGED_FILE,
    ComputedWorld,
    save_packaged,
)

TRAIN_TASKS = 500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=PACKAGED_FILE)
    options = parser.parse_args()

    tasks, cache = load_tasks(options.data / "msmarco_facts.jsonl"), CallCache()
    editor = Editor(EditorSettings(), cache)
    world = ComputedWorld(open_engine("calibrated", cache), editor, cache)
    for task in track(tasks, "Scoring pages"):
        for edits in range(PACKAGED_EDITS + 1):
            world.shares(task, edits)
    save_packaged(options.out, world, tasks, TRAIN_TASKS, editor.settings.ranker)


if __name__ == "__main__":
    main()
