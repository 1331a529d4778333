"""What an engine made of strategies on tasks, answer by answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from geo_env.core import Labelled, Layout, State
from geo_env.errors import ConfigError
from geo_env.hashing import fingerprint
from geo_env.rewriting import Failure
from geo_env.scoring import Metric
from geo_env.strategies import Strategy, pool_fingerprint
from geo_env.tasks import Task
from geo_env.tasks.splits import SPLITS, cut

METRICS: tuple[Metric, ...] = get_args(Metric)
"""The names of the three metrics, in the order of a recording's columns."""

Chain = tuple[int, ...]
"""A sequence of strategies, given as their positions in the pool in the order applied."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One text in a recording, and the engine call on it."""

    scores: NDArray[np.float32]
    """The target's shares, with a row for each answer and a column for each of `METRICS`. There are
    no rows if the rewrite left the text as it was.
    """
    digest: str
    characters: int
    failure: Failure | None = None
    text: str | None = None


@dataclass(eq=False)
class RecordedTask:
    """A task in a recording, with all the trials that were made on it."""

    task: Task
    """The task, whose query and sources are empty unless texts were kept."""
    split: str
    digest: str
    features: NDArray[np.float32]
    untouched: list[Trial] = field(default_factory=list)
    rewritten: dict[Chain, Trial] = field(default_factory=dict)
    """The trial of each recorded chain. A chain's beginnings are always here too."""

    def scores(self, chain: Chain, metric: Metric) -> NDArray[np.float32]:
        """Return the target's share of each answer, for the text that a chain led to."""
        while chain and not len(self.rewritten[chain].scores):
            chain = chain[:-1]
        trials = [self.rewritten[chain]] if chain else self.untouched
        return np.concatenate([trial.scores[:, METRICS.index(metric)] for trial in trials])

    def share(self, chain: Chain, metric: Metric) -> float:
        """Return the mean share of the text that a chain led to."""
        return float(self.scores(chain, metric).mean(dtype=np.float64))

    def text(self, chain: Chain) -> str | None:
        """Return the text that a chain led to, or `None` if texts were not kept."""
        return (self.rewritten[chain] if chain else self.untouched[0]).text


@dataclass(eq=False)
class Recording:
    """What an engine made of strategies on tasks, as `geo record` stores it."""

    provenance: dict[str, Any]
    """The engine and the rewriter with their settings and prompts, `samples` and `seed`."""
    encoder: str
    features_version: int
    pool: tuple[Strategy, ...]
    embeddings: NDArray[np.float32]
    """The embedding of each strategy's summary."""
    tasks: list[RecordedTask] = field(default_factory=list)
    filtered: list[str] = field(default_factory=list)
    """The ids of the tasks that the engine's content filter refused. They are not tried again."""

    @property
    def layout(self) -> Layout:
        """The pool, encoder and features with which the recording was made."""
        return Layout(pool_fingerprint(self.pool), self.encoder, self.features_version)

    @property
    def engine_calls(self) -> int:
        """The number of engine calls that it took to make the recording."""
        trials = (t for task in self.tasks for t in (*task.untouched, *task.rewritten.values()))
        return sum(len(trial.scores) > 0 for trial in trials)

    def select(self, split: str) -> "Recording":
        """Return a recording with only one split's tasks. The names are those of `load_tasks`."""
        if str(split) not in SPLITS:
            raise ConfigError(f"A recording has no split {split!r}. Use {', '.join(SPLITS)}.")
        tasks = cut([task for task in self.tasks if task.split in SPLITS[split]], split)
        if not tasks:
            raise ConfigError(
                f"The recording has no tasks in split {split!r}. Extend it with `geo record`, "
                "or use another split."
            )
        return replace(self, tasks=tasks)

    def positions(self, strategies: Sequence[Strategy]) -> list[int]:
        """Return each strategy's position in the recording's pool."""
        known = {strategy.id: position for position, strategy in enumerate(self.pool)}
        if missing := [strategy.name for strategy in strategies if strategy.id not in known]:
            raise ConfigError(
                f"The recording lacks the strategy {missing[0]!r}. Add it with `geo record`, or "
                "use the recording's own strategies."
            )
        return [known[strategy.id] for strategy in strategies]

    def state(self, recorded: RecordedTask, chain: Chain, metric: Metric) -> State:
        """Return the state that a chain led to on a recorded task."""
        return State(
            task=recorded.task,
            text=recorded.text(chain),
            features=recorded.features,
            applied=tuple(self.pool[position] for position in chain),
            baseline=recorded.share((), metric),
            share=recorded.share(chain, metric),
        )

    def labels(self, metric: Metric = "overall", chains: bool = True) -> Iterator[Labelled]:
        """Yield the gains from each untouched document and, with `chains`, from rewritten ones."""
        for recorded in self.tasks:
            followers: dict[Chain, list[int]] = {}
            for chain in sorted(recorded.rewritten):
                if chains or len(chain) == 1:
                    followers.setdefault(chain[:-1], []).append(chain[-1])
            for start, positions in followers.items():
                state = self.state(recorded, start, metric)
                gains = (recorded.share((*start, p), metric) - state.share for p in positions)
                yield Labelled(state, tuple(self.pool[p] for p in positions), tuple(gains))


def task_digest(task: Task) -> str:
    """Return a short hash of a task's query, sources, target and facts."""
    return fingerprint(task.query, task.sources, task.target, *task.facts)[:16]
