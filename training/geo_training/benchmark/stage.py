"""The tasks and models that all entrants of a live benchmark share."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from geo_env import Evaluator
from geo_env.engines import open_engine
from geo_env.fidelity import FidelityChecker
from geo_env.models import CallCache
from geo_env.rewriting import Rewriter, open_rewriter
from geo_training.benchmark.config import BenchmarkConfig
from geo_training.progress import Display
from geo_training.splits import first_tasks

T = TypeVar("T")


class Stage:
    def __init__(
        self, config: BenchmarkConfig, cache: CallCache, folder: Path, display: Display
    ) -> None:
        self.config, self.cache, self.folder, self.display = config, cache, folder, display
        self.train_tasks = first_tasks(config, "train")
        self.engine = open_engine(config.engine, cache)
        self.rewriter = open_rewriter(config.rewriter, cache)
        self.checker = FidelityChecker(config.fidelity, cache) if config.fidelity else None

    def evaluator(self, seed: int, rewriter: Rewriter | None = None) -> Evaluator:
        """On the training engine, with a tally of its own."""
        evaluator = Evaluator(
            self.engine,
            rewriter or self.rewriter,
            checker=self.checker if self.config.enforced_fidelity else None,
            **self.config.model_dump(include={"samples", "metric", "uncited"}),
        )
        evaluator.restart(seed)
        return evaluator

    def batches(self, items: Sequence[T], title: str) -> Iterator[Sequence[T]]:
        return self.display.batches(items, self.config.batch_of_tasks, title)
