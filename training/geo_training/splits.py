"""The tasks that a run trains, validates and reports on."""

from typing import NamedTuple

from geo_env import ConfigError, Task, load_tasks, seed_strategies
from geo_training.config import RunConfig


class Splits(NamedTuple):
    train: list[Task]
    validation: list[Task]
    test: list[Task]


def load_splits(config: RunConfig) -> Splits:
    pool = load_tasks(config.dataset, config.train_split)
    test = load_tasks(config.dataset, config.test_split)
    held = config.validation_tasks
    count = config.train_tasks or max(1, len(pool) - held)
    if count + held > len(pool):
        raise ConfigError(
            f"The split {config.train_split!r} has {len(pool)} tasks, too few for {count} to "
            f"train on and {held} to validate on. Lower train_tasks or validation_tasks."
        )
    offline_calls = (count + held) * (1 + len(seed_strategies()))
    if config.budget and config.budget < offline_calls:
        raise ConfigError(
            f"Labelling the seeds takes up to {offline_calls} engine calls, more than the "
            f"budget of {config.budget}. Raise budget, or lower train_tasks."
        )
    if (config.test_tasks or 0) > len(test):
        raise ConfigError(
            f"The split {config.test_split!r} has {len(test)} tasks. Lower test_tasks."
        )
    splits = Splits(pool[:count], pool[count : count + held], test[: config.test_tasks])
    seen = {(task.query, task.document) for task in splits.train + splits.validation}
    for task in splits.test:
        if (task.query, task.document) in seen:
            raise ConfigError(
                f"The test task {task.id!r} is also a training task. Choose a train_split and "
                "a test_split that do not overlap, and remove repeated rows."
            )
    return splits
