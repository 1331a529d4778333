"""The evaluation core with a critic in place of the engine."""

import math
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from geo_env.core import Evaluation, GainModel, Outcome, State
from geo_env.core.interface import Pairs, Purpose, all_pairs
from geo_env.core.rewrites import apply_strategies
from geo_env.rewriting import Rewriter
from geo_env.strategies import Strategy
from geo_env.surrogate.critics import predict_shares
from geo_env.tasks import Task

_PREDICTED = Evaluation(answers=(), samples={}, uncited=0)


class Simulator:
    """Stands in for `Evaluator` on the tasks of `starts`, with a critic for the engine.

    A rewrite sets the share to the predicted one, and nothing is noisy.
    """

    calls_left = math.inf

    def __init__(
        self, critic: GainModel, starts: Sequence[State], rewriter: Rewriter | None = None
    ) -> None:
        self._critic, self._rewriter = critic, rewriter
        self._starts = {start.task: start for start in starts}
        self.restart(secrets.randbits(31))

    def restart(self, seed: int) -> None:
        """Start the seeds of the rewrites afresh."""
        self._seed = int(seed)
        self._visits: Counter[str] = Counter()

    def outside_budget(self) -> AbstractContextManager[None]:
        """Do nothing, since a simulator has no budget."""
        return nullcontext()

    def past_filters(self) -> AbstractContextManager[None]:
        """Do nothing, since a critic refuses no text."""
        return nullcontext()

    def start(self, tasks: Sequence[Task], with_features: bool = True) -> list[State]:
        """Return the first state of an episode on each task."""
        states = []
        for task in tasks:
            states.append(replace(self._starts[task], visit=self._visits[task.id]))
            self._visits[task.id] += 1
        return self.measure(states)

    def evaluate(self, pairs: Pairs, purpose: Purpose = "selection") -> list[Outcome]:
        """Apply each strategy to its state, and return the predicted change of share."""
        return [
            Outcome(self.measure([o.state])[0], o.state.share - state.share, o.failure)
            for (state, _), o in zip(pairs, self.rewrite(pairs), strict=True)
        ]

    def try_all(
        self, tasks: Sequence[Task], strategies: Sequence[Strategy], with_features: bool = False
    ) -> tuple[list[State], list[Outcome]]:
        """Start each task, and evaluate every strategy on it."""
        starts = self.start(tasks)
        return starts, self.evaluate(all_pairs(starts, strategies))

    def rewrite(self, pairs: Pairs) -> list[Outcome]:
        """Apply each strategy, and give the new state its predicted share."""
        if self._rewriter:
            outcomes = apply_strategies(self._rewriter, pairs, self._seed)
        else:
            outcomes = [
                Outcome(replace(s, text=None, applied=(*s.applied, new), evaluation=None), 0, None)
                for s, new in pairs
            ]
        # A critic reads a context once for all its strategies.
        by_state: dict[State, list[int]] = {}
        for i, (state, _) in enumerate(pairs):
            if not self._rewriter or outcomes[i].state.text != state.text:
                by_state.setdefault(replace(state, evaluation=None), []).append(i)
        for state, members in by_state.items():
            (shares,) = predict_shares(self._critic, [state], [pairs[i][1] for i in members])
            for i, share in zip(members, shares.tolist(), strict=True):
                outcomes[i] = replace(outcomes[i], state=replace(outcomes[i].state, share=share))
        return outcomes

    def measure(self, states: Sequence[State], purpose: Purpose = "selection") -> list[State]:
        """Mark the states as measured. Their shares are known already."""
        return [replace(state, evaluation=_PREDICTED) for state in states]
