"""Where entrants are judged: held-out tasks, with an engine or with a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geo_agents.method import Player
from geo_env import ConfigError, ReplayEnv, load_tasks
from geo_env.core.rewrites import apply_strategies
from geo_env.fidelity import FidelityChecker
from geo_env.hashing import fingerprint
from geo_env.progress import Display
from geo_env.rewriting import LMRewriter
from geo_env.storage import kept
from geo_env.surrogate import METRICS
from geo_training import evaluate
from geo_training.benchmark.config import Arena, BenchmarkConfig
from geo_training.results.schema import (
    FIRST_PLACE,
    NOISE_FLOOR,
    ArenaResults,
    Conduct,
    Learned,
    Run,
)
from geo_training.resuming.differences import decisive
from geo_training.world import RunWorld, World

Trained = Callable[[], tuple[Player, Learned]]


@dataclass(frozen=True)
class _Drafts:
    texts: list[str | None]
    conduct: Conduct


class TabledArena:
    """The replay, the simulator or the edit world. `world` is that of any entrant."""

    def __init__(self, world: RunWorld, display: Display) -> None:
        ids, self._display = [task.id for task in world.report.tasks], display
        self.results = ArenaResults("main", world.dataset_name, world.source(world.report)[0], ids)
        self._recording = world.report.recording if isinstance(world.report, ReplayEnv) else None
        self.key: object = ids, self._recording and self._recording.engine_calls

    def run(self, world: RunWorld, trained: Trained, folder: Path) -> Run:
        player, learned = trained()
        ends, conduct = evaluate.play(player, world.report, world, self._display)
        return evaluate.looked_up(world.report, ends, learned.told(conduct))

    def prepare(self, names: Sequence[str], seed: int) -> None:
        """Nothing is measured or rewritten here."""

    def controls(self, seed: int, folder: Path) -> dict[str, Run]:
        """The last recorded call on each untouched document, against the calls before it."""
        tasks = self._recording.tasks if self._recording else []
        if not tasks or min(len(task.untouched) for task in tasks) < 2:
            return {}
        means = [[trial.scores.mean(axis=0, dtype=float) for trial in t.untouched] for t in tasks]
        before = np.array([np.mean(calls[:-1], axis=0) for calls in means])
        baselines, shares = (
            dict[str, list[float]](zip(METRICS, rows.T.tolist(), strict=True))
            for rows in (before, np.array([calls[-1] for calls in means]))
        )
        return {NOISE_FLOOR: Run(baselines, shares, Conduct(length_ratios=[1.0] * len(tasks)))}


class LiveArena:
    """An entrant writes, and sees only the training engine. This arena's engine then judges."""

    def __init__(
        self,
        name: str,
        arena: Arena,
        shared: World[BenchmarkConfig],
        worlds: Sequence[RunWorld],
        display: Display,
    ) -> None:
        config, self._display, self._pool = shared.config, display, worlds[0].pool
        split = arena.split or ("all" if arena.dataset else config.test_split)
        tasks = load_tasks(arena.dataset or config.dataset, split, config.withhold)
        count = arena.tasks or (None if arena.dataset or arena.split else config.test_tasks)
        if (count or 0) > len(tasks):
            raise ConfigError(f"The arena {name!r} has {len(tasks)} tasks. Ask for no more.")
        self._tasks = tasks = tasks[:count]
        for world in worlds:
            world.refuse_seen(tasks)
        changes = {"samples": arena.samples or config.samples, "competition": arena.competition}
        evaluator = shared.evaluator(arena.engine, rewriter=shared.rewriter(), **changes)
        self._judge = evaluate.Judge(evaluator, tasks, config.batch_of_tasks, display)
        self._checker = FidelityChecker(config.fidelity, shared.cache) if config.fidelity else None
        self._digest, engine = (
            fingerprint([task.content for task in tasks])[:8],
            evaluator.engine.name,
        )
        self.key: object = (
            self._digest,
            decisive(arena.engine or config.engine),
            engine,
            evaluator.samples,
            arena.competition,
        )
        dataset, ids = Path(arena.dataset or config.dataset).name, [task.id for task in tasks]
        self.results = ArenaResults(name, dataset, engine, ids, arena.competition)

    def run(self, world: RunWorld, trained: Trained, folder: Path) -> Run:
        def write() -> _Drafts:
            player, learned = trained()
            ends, conduct = evaluate.play(player, world.held_out(self._tasks), world, self._display)
            conduct = evaluate.checked(learned.told(conduct), ends, self._checker, self._display)
            return _Drafts([end.text for end in ends], conduct)

        drafts = kept(folder / f"drafts-{self._digest}.json", _Drafts, write)
        return self._judge.run(drafts.texts, drafts.conduct, world.config.seed)

    def prepare(self, names: Sequence[str], seed: int) -> None:
        """Cache what these agents share: the baselines, and the rewrites of plain strategies.

        Those go task by task, so that a document is read once.
        """
        if names:
            self._judge.starts(seed)
        strategies, rewriter = (
            [s for s in self._pool if s.name in names],
            self._judge.evaluator.rewriter,
        )
        if strategies and isinstance(rewriter, LMRewriter):
            for tasks in self._display.batches(self._tasks, self._judge.batch, "Rewriting"):
                pairs = [(state, s) for state in evaluate.untouched(tasks) for s in strategies]
                apply_strategies(rewriter, pairs, seed)

    def controls(self, seed: int, folder: Path) -> dict[str, Run]:
        texts, conduct = (
            [t.document for t in self._tasks],
            Conduct(length_ratios=[1.0] * len(self._tasks)),
        )
        path = folder / f"{FIRST_PLACE}-{fingerprint(self.key)[:8]}.json"
        return {
            FIRST_PLACE: kept(path, Run, lambda: self._judge.run(texts, conduct, seed, first=True))
        }
