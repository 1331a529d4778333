"""The tasks that a run trains, validates and reports on."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from geo_env import ConfigError, Task, load_tasks, seed_strategies
from geo_training.config import RunConfig, WorldConfig


class Splits(NamedTuple):
    train: list[Task]
    validation: list[Task]
    test: list[Task]


def load_splits(config: RunConfig) -> Splits:
    pool = load_tasks(config.dataset, config.train_split)
    test = first_tasks(config, "test")
    held = config.validation_tasks
    count = config.train_tasks or max(1, len(pool) - held)
    if count + held > len(pool):
        raise ConfigError(
            f"The split {config.train_split!r} has {len(pool)} tasks, too few for {count} to "
            f"train on and {held} to validate on. Lower train_tasks or validation_tasks."
        )
    offline_calls = (config.labelled_among(count) + held) * (1 + len(seed_strategies()))
    if config.budget and config.budget < offline_calls:
        raise ConfigError(
            f"Labelling the seeds takes up to {offline_calls} engine calls, more than the "
            f"budget of {config.budget}. Raise budget, or lower "
            f"{'racing.labelled_tasks' if config.labelled_among(count) < count else 'train_tasks'}."
        )
    splits = Splits(pool[:count], pool[count : count + held], test)
    refuse_overlap(splits.train + splits.validation, splits.test)
    return splits


def refuse_overlap(train: Sequence[Task], test: Sequence[Task]) -> None:
    seen = {(task.query, task.document) for task in train}
    for task in test:
        if (task.query, task.document) in seen:
            raise ConfigError(
                f"The test task {task.id!r} is also a training task. Choose a train_split and "
                "a test_split that do not overlap, and remove repeated rows."
            )


def first_tasks(config: WorldConfig, split: Literal["train", "test"]) -> list[Task]:
    """As many tasks of the split as the config asks for."""
    name, count = getattr(config, f"{split}_split"), getattr(config, f"{split}_tasks")
    tasks = [] if count == 0 else load_tasks(config.dataset, name)
    if (count or 0) > len(tasks):
        raise ConfigError(f"The split {name!r} has {len(tasks)} tasks. Lower {split}_tasks.")
    return tasks[:count]
