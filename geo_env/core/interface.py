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
    """The result of applying a strategy: the new state, its gain, and any failure."""

    state: State
    gain: float
    failure: Failure | None


def all_pairs(starts: Sequence[State], strategies: Sequence[Strategy]) -> Pairs:
    """Pair each start that is not filtered with every strategy."""
    return [(start, strategy) for start in starts if not start.filtered for strategy in strategies]


class EvaluationCore(Protocol):
    """The interface that `Evaluator` and `Simulator` share."""

    @property
    def calls_left(self) -> float:
        """The number of engine calls that the budget still allows."""

    def restart(self, seed: int) -> None:
        """Start all random draws afresh from a seed."""

    def outside_budget(self) -> AbstractContextManager[None]:
        """Exempt the engine calls in a `with` block from the budget."""

    def past_filters(self) -> AbstractContextManager[None]:
        """Within a `with` block, mark filtered states instead of raising an error."""

    def start(self, tasks: Sequence[Task], with_features: bool = True) -> list[State]:
        """Return the first state of an episode on each task, with its baseline measured."""

    def evaluate(self, pairs: Pairs, purpose: Purpose = "selection") -> list[Outcome]:
        """Apply each strategy to its state, and measure the change of share."""

    def try_all(
        self, tasks: Sequence[Task], strategies: Sequence[Strategy], with_features: bool = False
    ) -> tuple[list[State], list[Outcome]]:
        """Start each task, and evaluate every strategy on it."""

    def rewrite(self, pairs: Pairs) -> list[Outcome]:
        """Apply each strategy to its state, without asking an engine."""

    def measure(self, states: Sequence[State], purpose: Purpose = "selection") -> list[State]:
        """Return each state with its share measured."""
