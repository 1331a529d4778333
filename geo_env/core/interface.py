"""What the live evaluator and the simulator have in common."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from geo_env.core.state import State
from geo_env.rewriting import Failure
from geo_env.strategies import Strategy
from geo_env.tasks import Task

Purpose = Literal["baseline", "selection", "report"]
Pairs = Sequence[tuple[State, Strategy]]


@dataclass(frozen=True)
class Outcome:
    state: State
    gain: float
    failure: Failure | None


def all_pairs(starts: Sequence[State], strategies: Sequence[Strategy]) -> Pairs:
    """Pair each start that is not filtered with every strategy."""
    return [(start, strategy) for start in starts if not start.filtered for strategy in strategies]


class EvaluationCore(Protocol):
    """`Evaluator` documents the methods."""

    @property
    def calls_left(self) -> float: ...

    def restart(self, seed: int) -> None: ...

    def outside_budget(self) -> AbstractContextManager[None]: ...

    def past_filters(self) -> AbstractContextManager[None]: ...

    def start(self, tasks: Sequence[Task], with_features: bool = True) -> list[State]: ...

    def evaluate(self, pairs: Pairs, purpose: Purpose = "selection") -> list[Outcome]: ...

    def try_all(
        self, tasks: Sequence[Task], strategies: Sequence[Strategy], with_features: bool = False
    ) -> tuple[list[State], list[Outcome]]: ...

    def rewrite(self, pairs: Pairs) -> list[Outcome]: ...

    def measure(self, states: Sequence[State], purpose: Purpose = "selection") -> list[State]: ...
