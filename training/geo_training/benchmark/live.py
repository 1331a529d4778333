"""Benchmark runs with real rewrites: an entrant writes, and then each arena's engine judges."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

from geo_env import ConfigError, Evaluator, State, Task, load_recording, load_tasks
from geo_env.core.rewrites import apply_strategies
from geo_env.engines import open_engine
from geo_env.hashing import fingerprint
from geo_env.recordings import task_digest
from geo_env.recordings.recording import METRICS
from geo_env.rewriting import LMRewriter
from geo_training.benchmark.config import Arena
from geo_training.benchmark.entrants import Entrant
from geo_training.benchmark.results import FIRST_PLACE, ArenaResults, Conduct, Run, kept
from geo_training.benchmark.stage import Stage
from geo_training.benchmark.writers import Drafts, Writer, untouched
from geo_training.differences import decisive
from geo_training.splits import refuse_overlap

Shares = dict[str, list[float]]


@dataclass
class _Ground:
    """An open arena."""

    tasks: list[Task]
    digest: str  # of the tasks
    evaluator: Evaluator
    key: object
    # By seed: the tasks as the rivals have left them, and the untouched documents' shares.
    starts: dict[int, tuple[list[Task], Shares]] = field(default_factory=dict)


class LiveJudge:
    """Making one tries whatever can be refused, and pays for nothing."""

    def __init__(self, stage: Stage, entrants: Sequence[Entrant]) -> None:
        self._stage, self.rewriter, config = stage, stage.rewriter.name, stage.config
        named = {"main": Arena()} | {name: arena for name, arena in config.arenas.items() if arena}
        self._grounds = {name: self._open(name, arena) for name, arena in named.items()}
        self.arenas = [
            ArenaResults(
                name,
                Path(named[name].dataset or config.dataset).name,
                ground.evaluator.engine.name,
                [task.id for task in ground.tasks],
                named[name].competition,
            )
            for name, ground in self._grounds.items()
        ]
        if config.learns_in != "live" or any(e.agent == "planner" for e in entrants):
            self._refuse_recorded_tasks()

    def key(self, arena: str) -> object:
        return self._grounds[arena].key

    def rewrite_ahead(self, entrants: Sequence[Entrant], seed: int, arena: str) -> None:
        """Cache the fixed strategies' rewrites task by task, so that a document is read once."""
        stage = self._stage
        strategies = [s for entrant in entrants for s in entrant.pool if s.name == entrant.agent]
        if (
            strategies
            and isinstance(stage.rewriter, LMRewriter)
            and stage.config.cache is not False
        ):
            for tasks in stage.batches(self._grounds[arena].tasks, "Rewriting"):
                pairs = [(state, s) for state in untouched(tasks) for s in strategies]
                apply_strategies(stage.rewriter, pairs, seed)

    def run(self, entrant: Entrant, seed: int, arena: str, folder: Path) -> Run:
        ground = self._grounds[arena]

        def write() -> Drafts:
            return self._checked(
                Writer(self._stage, entrant, seed, folder).write(ground.tasks), ground.tasks
            )

        drafts = kept(folder / f"drafts-{ground.digest}.json", Drafts, write)
        tasks, baselines = self._start(ground, seed)
        return Run(baselines, self._measure(ground, seed, tasks, drafts.texts), drafts.conduct)

    def controls(self, seed: int, arena: str, folder: Path) -> dict[str, Run]:
        ground = self._grounds[arena]

        def first_place() -> Run:
            tasks, baselines = self._start(ground, seed)
            shares = self._measure(
                ground, seed, [*map(_moved_first, tasks)], [t.document for t in tasks]
            )
            return Run(baselines, shares, Conduct(length_ratios=[1.0] * len(tasks)))

        path = folder / f"{FIRST_PLACE}-{fingerprint(ground.key)[:8]}.json"
        return {FIRST_PLACE: kept(path, Run, first_place)}

    def _open(self, name: str, arena: Arena) -> _Ground:
        stage, config = self._stage, self._stage.config
        split = arena.split or ("all" if arena.dataset else config.test_split)
        tasks = load_tasks(arena.dataset or config.dataset, split)
        count = arena.tasks or (None if arena.dataset or arena.split else config.test_tasks)
        if (count or 0) > len(tasks):
            raise ConfigError(f"The arena {name!r} has {len(tasks)} tasks. Ask for no more.")
        refuse_overlap(stage.train_tasks, tasks := tasks[:count])
        evaluator = Evaluator(
            open_engine(arena.engine, stage.cache) if arena.engine else stage.engine,
            stage.rewriter,
            competition=arena.competition,
            samples=arena.samples or config.samples,
            metric=config.metric,
            uncited=config.uncited,
        )
        digest = fingerprint([astuple(task) for task in tasks])[:8]
        engine = decisive(arena.engine or config.engine)
        key = digest, engine, evaluator.engine.name, evaluator.samples, arena.competition
        return _Ground(tasks, digest, evaluator, key)

    def _refuse_recorded_tasks(self) -> None:
        recorded = load_recording(self._stage.config.recording or "msmarco").select("train")
        seen = {task.digest for task in recorded.tasks}
        for name, ground in self._grounds.items():
            if any(task_digest(task) in seen for task in ground.tasks):
                raise ConfigError(
                    f"The arena {name!r} has training tasks of the recording. Change its split."
                )

    def _checked(self, drafts: Drafts, tasks: Sequence[Task]) -> Drafts:
        if not (checker := self._stage.checker):
            return drafts
        pairs = [(task.document, text) for task, text in zip(tasks, drafts.texts, strict=True)]
        found = [
            None if text == original else checker.check(original, text)
            for original, text in self._stage.display.track(pairs, "Checking facts", len(pairs))
        ]
        scores = [each.bertscore or 0.0 if each else 1.0 for each in found]
        conduct = replace(
            drafts.conduct,
            faithful=[each is None or each.faithful for each in found],
            bertscores=scores if checker.settings.bertscore else None,
        )
        return replace(drafts, conduct=conduct)

    def _start(self, ground: _Ground, seed: int) -> tuple[list[Task], Shares]:
        if seed not in ground.starts:
            ground.evaluator.restart(seed)
            batches = self._stage.batches(ground.tasks, "Baselines")
            states = [s for b in batches for s in ground.evaluator.start(b, with_features=False)]
            ground.starts[seed] = [state.task for state in states], _shares(states)
        return ground.starts[seed]

    def _measure(self, ground: _Ground, seed: int, tasks: list[Task], texts: list[str]) -> Shares:
        """On samples that no agent has seen, with the same random numbers for all."""
        ground.evaluator.restart(seed)
        states = [State(task=task, text=text) for task, text in zip(tasks, texts, strict=True)]
        batches = self._stage.batches(states, "Measuring")
        return _shares([s for batch in batches for s in ground.evaluator.measure(batch, "report")])


def _moved_first(task: Task) -> Task:
    rivals = (source for position, source in enumerate(task.sources) if position != task.target)
    return replace(task, sources=(task.document, *rivals), target=0)


def _shares(states: Sequence[State]) -> Shares:
    evaluations = [state.evaluation for state in states if state.evaluation]
    return {metric: [each.share(metric) for each in evaluations] for metric in METRICS}
