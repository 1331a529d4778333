"""Algorithm 1: the archive, the evolver and the critic improve each other."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from geo_agents.agenticgeo.advantage import inversions, sibling_advantages
from geo_agents.agenticgeo.settings import EvolutionSettings
from geo_agents.search.archive import PND, Archive, Verdict
from geo_agents.search.proposals import Family, Parents, Proposal, propose_at_random
from geo_agents.search.scale import REWARD_SCALE
from geo_env import EditEnv, FilteredError, GainModel, GEOEnv, Labelled, SimEnv, State, Strategy

T = TypeVar("T")
Broods = dict[Parents, list[Proposal]]


class Loss(NamedTuple):
    """Of the paper's critic: Eq. 5, 8 and 6."""

    total: float
    pairwise: float
    regression: float


class Critic(GainModel, Protocol):
    def learn(self, batch: Sequence[Labelled]) -> NamedTuple:
        """One update, and its losses by name."""


class Evolver(Protocol):
    def propose(self, state: State, parents: Parents, count: int) -> list[Proposal]: ...

    def learn(self, batch: Sequence[Family]) -> float: ...


@dataclass(frozen=True)
class Iteration:
    """What one iteration did."""

    measured: Labelled  # the critic's favourite comes first
    pnd: list[PND]
    verdicts: list[Verdict]
    inversions: list[bool]
    critic_losses: list[NamedTuple]
    evolver_losses: list[float]


class CoEvolution:
    """AgenticGEO's training loop, which improves archive, critic and evolver together.

    `archive` holds the starting strategies. `offline` are gains that were already measured on the
    environment's tasks.
    """

    newest_first = True

    def __init__(
        self,
        env: GEOEnv | SimEnv | EditEnv,
        archive: Archive,
        critic: Critic,
        evolver: Evolver | None,
        settings: EvolutionSettings,
        rng: np.random.Generator,
        offline: Sequence[Labelled] = (),
    ) -> None:
        self.env, self.archive, self.critic, self.evolver = env, archive, critic, evolver
        self.settings, self._rng = settings, rng
        # B_true holds the engine's labels. The evolver's buffer is B_true with B_pred, kept
        # as whole families, since an advantage is relative to siblings of both kinds.
        self.true_buffer: list[Labelled] = []
        self.mixed_buffer: list[Family] = []
        self._measured: dict[tuple[str, Strategy], float] = {}
        for labelled in offline:
            self._remember(labelled)
        # The seeds enter with their mean gains, so centred gains are put on that level.
        self._level = fmean(self._measured.values() or [0.0])

    def run(self) -> Iterator[Iteration]:
        """Yield each iteration, until all are done or the budget cannot pay for another."""
        for _ in range(self.settings.iterations):
            if self.env.evaluator.calls_left < 2:  # a baseline and one candidate
                return
            with suppress(FilteredError):  # such an iteration teaches nothing
                yield self.iterate()

    def iterate(self) -> Iteration:
        """Breed candidates for one task, measure some of them, and learn from the results."""
        self.env.begin(self._rng)
        state = self.env.state

        # Phase 1: hybrid candidate generation.
        broods = self._generate(state)
        candidates = [proposal.child for brood in broods.values() for proposal in brood]

        # Phase 2: critic scoring and budgeted selection.
        scored = candidates + [parents.parent for parents in broods]
        gains = dict(zip(scored, self.critic.predict([state], scored)[0].tolist(), strict=True))
        chosen = self._select(sorted(candidates, key=lambda child: -gains[child]))

        # Phase 3: engine evaluation and joint reward aggregation.
        measured = Labelled(state, tuple(chosen), tuple(self.env.probe(chosen).tolist()))
        self._remember(measured)
        gains = self._mix(gains, measured)
        pnd = {child: self.archive.pnd(child, gains[child]) for child in candidates}
        verdicts = [
            self.archive.add(child, gains[child], (state.task.id, child) in self._measured)
            for child in sorted(candidates, key=lambda child: -gains[child])
        ]
        older_labels, older_families = len(self.true_buffer), len(self.mixed_buffer)
        self.true_buffer += [measured] if chosen else []
        inverted = self._store_families(state, broods, gains, pnd)

        # Phase 4: online updates.
        evolver_losses = []
        if self.evolver:
            batches = self._batches(
                self.mixed_buffer, older_families, self.settings.evolver_updates
            )
            evolver_losses = [self.evolver.learn(batch) for batch in batches]
        batches_true = self._batches(self.true_buffer, older_labels, self.settings.critic_updates)
        critic_losses = [self.critic.learn(batch) for batch in batches_true]
        return Iteration(
            measured, list(pnd.values()), verdicts, inverted, critic_losses, evolver_losses
        )

    def _generate(self, state: State) -> Broods:
        settings = self.settings
        broods: Broods = {}
        seen: set[str] = set()
        for parent in self.archive.sample(settings.parents, self._rng):
            others = [s for s in self.archive.sample(2, self._rng) if s != parent]
            parents = Parents(parent, others[0] if others else parent)
            proposals = []
            if self.evolver and settings.neural_children:
                proposals += self.evolver.propose(state, parents, settings.neural_children)
            proposals += propose_at_random(parents, settings.symbolic_children, self._rng)
            for proposal in proposals:
                if proposal.child.id not in seen and proposal.child not in self.archive:
                    seen.add(proposal.child.id)
                    broods.setdefault(parents, []).append(proposal)
        return broods

    def _select(self, ranked: list[Strategy]) -> list[Strategy]:
        top, rest = ranked[: self.settings.exploit], ranked[self.settings.exploit :]
        chosen = top + [rest[i] for i in self._rng.permutation(len(rest))[: self.settings.explore]]
        return chosen[: int(min(len(chosen), self.env.evaluator.calls_left))]

    def _mix(self, predicted: dict[Strategy, float], measured: Labelled) -> dict[Strategy, float]:
        """R_mix: the engine's gain where there is one, and otherwise the critic's."""
        if not (self.settings.centre_gains and measured.gains):
            task = measured.state.task.id
            return {s: self._measured.get((task, s), gain) for s, gain in predicted.items()}
        # Both kinds are centred on the candidates that have both, which makes them comparable.
        expected, found = fmean(predicted[s] for s in measured.strategies), fmean(measured.gains)
        leads = {s: gain - expected for s, gain in predicted.items()}
        leads |= {s: g - found for s, g in zip(measured.strategies, measured.gains, strict=True)}
        return {strategy: self._level + lead for strategy, lead in leads.items()}

    def _remember(self, labelled: Labelled) -> None:
        for strategy, gain in zip(labelled.strategies, labelled.gains, strict=True):
            self._measured[labelled.state.task.id, strategy] = gain

    def _store_families(
        self, state: State, broods: Broods, gains: dict[Strategy, float], pnd: dict[Strategy, PND]
    ) -> list[bool]:
        inverted = []
        for parents, brood in broods.items():
            deltas = [REWARD_SCALE * (gains[p.child] - gains[parents.parent]) for p in brood]
            bonuses = [pnd[proposal.child].score for proposal in brood]
            advantages = sibling_advantages(deltas, bonuses, self.settings.sibling_weight)
            moves = tuple(proposal.move for proposal in brood)
            self.mixed_buffer.append(Family(state, parents, moves, tuple(advantages)))
            inverted += inversions(deltas, advantages)
        return inverted

    def _batches(self, buffer: Sequence[T], older: int, count: int) -> Iterator[list[T]]:
        """The newest are dealt among the batches, and a sample of the `older` ones fills them."""
        if not self.newest_first:
            older = len(buffer)
        for number in range(count if buffer else 0):
            newest = list(buffer[older + number :: count])
            room = min(max(0, self.settings.batch_size - len(newest)), older)
            sample = [buffer[i] for i in self._rng.choice(older, room, replace=False)]
            yield newest + sample or list(buffer[-self.settings.batch_size :])
