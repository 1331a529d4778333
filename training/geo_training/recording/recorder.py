"""Which rewrites and engine calls a task still lacks, and making them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from math import perm

import numpy as np

from geo_env import Evaluator, Recording, State, Strategy, Task
from geo_env.core import Outcome
from geo_env.hashing import derive_seed, fingerprint
from geo_env.rewriting import Failure
from geo_env.surrogate import METRICS, Chain, RecordedTask, Trial, task_digest
from geo_training.config import RecordConfig

log = logging.getLogger(__name__)

_CHAIN_LENGTH = 3


class Recorder:
    """A task enters the recording only when a whole batch is done, so a saved one is usable.

    One that the engine's content filter refuses keeps only what an earlier recording gave it.
    """

    def __init__(
        self,
        recording: Recording,
        evaluator: Evaluator,
        pool: Sequence[Strategy],
        config: RecordConfig,
        splits: Mapping[str, str],
    ) -> None:
        self._recording, self._evaluator = recording, evaluator
        self._config, self._splits = config, splits
        self._positions = sorted(set(recording.positions(pool)))
        self._known = {recorded.task.id: recorded for recorded in recording.tasks}

    def is_complete(self, task: Task) -> bool:
        if task.id in self._recording.filtered:
            return True
        recorded = self._known.get(task.id)
        enough = recorded and len(recorded.untouched) >= self._config.baselines
        return bool(recorded and enough and not self._missing_chains(recorded))

    def record(self, tasks: Sequence[Task]) -> None:
        batch = [(task, self._known.get(task.id) or self._blank(task)) for task in tasks]
        with self._evaluator.past_filters():
            self._measure_untouched(batch)
            self._measure_chains(batch)
        for task, recorded in batch:
            if task.id not in self._known and task.id not in self._recording.filtered:
                self._recording.tasks.append(recorded)
                self._known[task.id] = recorded

    def _blank(self, task: Task) -> RecordedTask:
        kept = task if self._config.texts else Task(task.id, "", ("",) * len(task.sources), 0)
        features = self._evaluator.features(task)
        return RecordedTask(
            replace(kept, target=task.target), self._splits[task.id], task_digest(task), features
        )

    def _missing_chains(self, recorded: RecordedTask) -> set[Chain]:
        length = min(_CHAIN_LENGTH, len(self._positions))
        wanted = min(self._config.chains, perm(len(self._positions), length))
        chains = {chain for chain in recorded.rewritten if len(chain) == length}
        for draw in count():
            if len(chains) >= wanted:
                break
            rng = np.random.default_rng(derive_seed(self._config.seed, recorded.task.id, draw))
            chains.add(tuple(rng.permutation(self._positions)[:length].tolist()))
        chains |= {(position,) for position in self._positions}
        return _with_beginnings(chains) - recorded.rewritten.keys()

    def _measure_untouched(self, batch: Sequence[tuple[Task, RecordedTask]]) -> None:
        for repeat in range(self._config.baselines):
            due = [
                (task, recorded) for task, recorded in batch if len(recorded.untouched) == repeat
            ]
            self._evaluator.restart(derive_seed(self._config.seed, "untouched", repeat))
            states = self._evaluator.start([task for task, _ in due], with_features=False)
            for (_, recorded), state in zip(due, states, strict=True):
                if self._is_accepted(state):
                    recorded.untouched.append(self._trial(state))

    def _measure_chains(self, batch: Sequence[tuple[Task, RecordedTask]]) -> None:
        """Level by level. A beginning that is already recorded is needed only for its text."""
        needed = [sorted(_with_beginnings(self._missing_chains(recorded))) for _, recorded in batch]
        states: dict[tuple[int, Chain], State] = {
            (i, ()): State(task=task, text=task.document) for i, (task, _) in enumerate(batch)
        }
        for length in range(1, _CHAIN_LENGTH + 1):
            level = [
                (i, chain)
                for i, chains in enumerate(needed)
                for chain in chains
                if len(chain) == length and (i, chain[:-1]) in states
                if batch[i][0].id not in self._recording.filtered
            ]
            for i, chain in level:
                if (known := batch[i][1].rewritten.get(chain)) and known.text is not None:
                    states[i, chain] = State(task=batch[i][0], text=known.text)
            level = [key for key in level if key not in states]
            self._evaluator.restart(self._config.seed)
            outcomes = self._evaluator.rewrite(
                [(states[i, chain[:-1]], self._recording.pool[chain[-1]]) for i, chain in level]
            )
            new: dict[tuple[int, Chain], Outcome] = {}
            for (i, chain), outcome in zip(level, outcomes, strict=True):
                known = batch[i][1].rewritten.get(chain)
                if known and known.digest != _digest(outcome.state):
                    log.warning(
                        "A chain on task %r is left out: its first rewrite is no longer in the "
                        "cache, and came out differently. A recording with texts=true keeps it.",
                        batch[i][0].id,
                    )
                    continue
                states[i, chain] = outcome.state
                if not known:
                    new[i, chain] = outcome
            changed = [(i, c) for i, c in new if states[i, c].text != states[i, c[:-1]].text]
            answered = self._evaluator.measure([states[key] for key in changed])
            measured = dict(zip(changed, answered, strict=True))
            for (i, chain), outcome in new.items():
                state = measured.get((i, chain), outcome.state)
                if self._is_accepted(state):
                    batch[i][1].rewritten[chain] = self._trial(state, outcome.failure)

    def _is_accepted(self, state: State) -> bool:
        if state.filtered and state.task.id not in self._recording.filtered:
            self._recording.filtered.append(state.task.id)
        return not state.filtered

    def _trial(self, state: State, failure: Failure | None = None) -> Trial:
        samples = [state.evaluation.samples[m] if state.evaluation else () for m in METRICS]
        text = state.text if self._config.texts else None
        scores = np.array(samples, np.float32).T
        return Trial(scores, _digest(state), len(state.text or ""), failure, text)


def _with_beginnings(chains: set[Chain]) -> set[Chain]:
    return {chain[:length] for chain in chains for length in range(1, len(chain) + 1)}


def _digest(state: State) -> str:
    return fingerprint(state.text)[:12]
