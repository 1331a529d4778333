"""Rewriting and answering at once, where both are done by servers."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from geo_env.core.draws import Draws
from geo_env.core.interface import Outcome, Pairs
from geo_env.core.rewrites import outcome_of, rewrite_request
from geo_env.core.state import State
from geo_env.engines import Answer, GenerativeEngine
from geo_env.fidelity import FidelityChecker
from geo_env.models.jobs import Job, do_jobs
from geo_env.rewriting import LMRewriter, Rewrite
from geo_env.strategies import Strategy


@dataclass
class _Found:
    """By position. `measured` has the states that were unmeasured, and then the changed ones."""

    outcomes: dict[int, Outcome] = field(default_factory=dict)
    measured: dict[int, State] = field(default_factory=dict)


@dataclass(frozen=True)
class Overlap:
    """It sends each request as soon as that can be written.

    Each task's seeds are drawn in the order of the pairs, however the replies arrive. So the
    results are those of rewriting first and measuring afterwards.
    """

    rewriter: LMRewriter
    engine: GenerativeEngine
    seed: int
    checker: FidelityChecker | None
    score: Callable[[State, Sequence[Answer]], State]

    def evaluate(
        self, pairs: Pairs, unmeasured: Sequence[State], draws: Draws
    ) -> tuple[list[Outcome], list[State]]:
        """Return the outcomes, and the `unmeasured` and then the changed states, measured."""
        self._do(self._evaluating(pairs, unmeasured, draws, found := _Found()))
        return _in_order([found])

    def try_all(
        self, states: Sequence[State], strategies: Sequence[Strategy], first: Draws, later: Draws
    ) -> tuple[list[State], list[Outcome], list[State]]:
        """Return the states with their baselines, and what `evaluate` gives for the accepted ones.

        No two of the states may be of the same task.
        """
        starts, found = list(states), [_Found() for _ in states]

        def started(i: int, state: State) -> Iterable[Job]:
            starts[i] = start = replace(state, baseline=state.share)
            pairs = [(start, strategy) for strategy in strategies if not start.filtered]
            return self._evaluating(pairs, (), later, found[i])

        self._do(self._measuring(s, first, partial(started, i)) for i, s in enumerate(states))
        return starts, *_in_order(found)

    def _do(self, jobs: Iterable[Job]) -> None:
        # Rewrites go first, so that the last of them have answers to run beside.
        do_jobs([self.rewriter.client, self.engine.client], jobs)

    def _measuring(self, state: State, draws: Draws, then: Callable[[State], Iterable[Job]]) -> Job:
        call = self.engine.call(draws.request(state))
        return Job(call, lambda answers: then(self.score(state, answers)))

    def _evaluating(
        self, pairs: Pairs, unmeasured: Sequence[State], draws: Draws, found: _Found
    ) -> Iterator[Job]:
        in_turn: dict[str, deque[int]] = {}

        def measured(place: int, state: State) -> Iterable[Job]:
            found.measured[place] = state
            return ()

        def rewritten(i: int, rewrite: Rewrite) -> Iterator[Job]:
            found.outcomes[i] = outcome_of(*pairs[i], rewrite, self.checker)
            turn = in_turn[pairs[i][0].task.id]
            while turn and turn[0] in found.outcomes:
                state = found.outcomes[first := turn.popleft()].state
                if state.wording != pairs[first][0].wording:
                    yield self._measuring(state, draws, partial(measured, len(unmeasured) + first))

        for place, state in enumerate(unmeasured):
            yield self._measuring(state, draws, partial(measured, place))
        for i, (state, strategy) in enumerate(pairs):
            in_turn.setdefault(state.task.id, deque()).append(i)
            request = rewrite_request(state, strategy, self.seed)
            yield Job(self.rewriter.call(request), partial(rewritten, i))


def _in_order(found: Sequence[_Found]) -> tuple[list[Outcome], list[State]]:
    return (
        [each.outcomes[i] for each in found for i in sorted(each.outcomes)],
        [each.measured[i] for each in found for i in sorted(each.measured)],
    )
