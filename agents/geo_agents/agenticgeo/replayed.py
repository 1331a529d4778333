"""A critic and an evolver that recall what they computed before the run was interrupted."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from geo_agents.agenticgeo.coevolution import Loss
from geo_agents.checkpoint import Checkpoint
from geo_agents.search.proposals import Family, Move, Parents, Proposal
from geo_env import Labelled, State, Strategy

if TYPE_CHECKING:
    from geo_agents import LMCritic, LMEvolver


class ReplayedCritic:
    """Wraps a critic, so that a resumed run recalls what it has already computed."""

    reads_text = True

    def __init__(self, critic: "LMCritic", checkpoint: Checkpoint) -> None:
        self.learner, self._checkpoint = critic, checkpoint

    def predict(
        self, states: Sequence[State], strategies: Sequence[Strategy]
    ) -> NDArray[np.float64]:
        """Return the critic's predictions, or recall them."""

        def row(state: State) -> list[float]:
            inputs = (state.task.id, state.text, [strategy.id for strategy in strategies])
            return list(
                self._checkpoint.look(
                    inputs, lambda: self.learner.predict([state], strategies)[0].tolist()
                )
            )

        return np.array(list(map(row, states))).reshape(len(states), len(strategies))

    def align(self, labels: Sequence[Labelled]) -> Iterator[Loss]:
        """Yield the loss of each step of alignment, recalling the steps already taken."""
        remaining = self.learner.align(labels, resume=True)
        for _ in range(sum(self.learner.alignment_steps(len(labels)))):
            yield Loss(*self._checkpoint.step("align", lambda: next(remaining)))

    def learn(self, batch: Sequence[Labelled]) -> Loss:
        """Update the critic, or recall that update's loss."""
        inputs = [(labelled.state.task.id, labelled.gains) for labelled in batch]
        return Loss(*self._checkpoint.step(inputs, lambda: self.learner.learn(batch)))


class ReplayedEvolver:
    """Wraps an evolver, so that a resumed run recalls what it has already computed."""

    def __init__(self, evolver: "LMEvolver", checkpoint: Checkpoint) -> None:
        self._evolver, self._checkpoint = evolver, checkpoint

    def propose(self, state: State, parents: Parents, count: int) -> list[Proposal]:
        """Return the evolver's children, or recall them."""
        moves = self._checkpoint.step(
            (state.task.id, parents.parent.id, parents.mate.id),
            lambda: [proposal.move for proposal in self._evolver.propose(state, parents, count)],
        )
        return [parents.breed(Move(*move)) for move in moves]

    def learn(self, batch: Sequence[Family]) -> float:
        """Update the evolver, or recall that update's loss."""
        inputs = [(family.state.task.id, family.moves) for family in batch]
        return float(self._checkpoint.step(inputs, lambda: self._evolver.learn(batch)))
