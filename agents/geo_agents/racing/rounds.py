"""Racing: evolve an archive on pooled evidence, and spend calls where they can change its top."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from geo_agents.racing.climbing import climb
from geo_agents.racing.evidence import Spreads
from geo_agents.racing.pooled_critic import PooledCritic, PooledEditCritic
from geo_agents.search.archive import Archive
from geo_env import EditEnv, FastCritic, FilteredError, GEOEnv, Labelled, SimEnv, State, Strategy
from geo_env.settings import Settings
from geo_env.surrogate import EditCritic

_TYPICAL_TASKS = 32  # the latest so many stand for all
_CHANCE_SURPRISE = 0.5  # the part of each round's surprise that is put down to chance
_KEPT_AFTER_A_CHANGE = 0.3


class RacingSettings(Settings):
    """The settings of racing."""

    labelled_tasks: PositiveInt = 6
    """The number of tasks on which all the seeds are measured first, to fit the critic. With a
    `recording`, all training tasks are labelled from it instead.
    """
    rounds: NonNegativeInt = 100
    """The number of rounds. Each draws one task, and costs an engine call for its baseline and one
    for each entrant.
    """
    entrants: PositiveInt = 8
    """The number of strategies that the engine compares in a round."""
    moves: NonNegativeInt = 5
    """The number of operators that are tried in breeding a child. It is also the most traits that a
    child can shed.
    """
    boldness: NonNegativeFloat = 1.5
    """How much racing explores. It picks entrants by random guesses at the traits' effects, and
    these stray from its best estimate by this many standard deviations.
    """
    spreads: Spreads = Spreads()
    """How large racing expects the effects to be, before it has measured any."""
    specialists: NonNegativeInt = 8
    """The number of places in the archive for strategies that together suit the most tasks,
    whatever their mean gains. Without them, variants of one favourite can crowd out the rest.
    """
    alarm: PositiveFloat | None = 5.0
    """Racing takes the engine to have changed, and drops most of its evidence, once gains have
    fallen short of their predictions by this many standard deviations in all (Page's test). `null`
    turns that off.
    """


@dataclass(frozen=True)
class Round:
    """What one round did."""

    measured: Labelled  # the critic's favourite comes first
    surprise: float
    discounted: bool


class Racing:
    """Racing's training loop, which evolves an archive and treats every score as noisy.

    `archive` holds the starting strategies. `prior` is a critic that was fitted to the labels
    `offline`.
    """

    def __init__(
        self,
        env: GEOEnv | SimEnv | EditEnv,
        archive: Archive,
        prior: FastCritic | EditCritic,
        settings: RacingSettings,
        rng: np.random.Generator,
        offline: Sequence[Labelled],
    ) -> None:
        self.env, self.archive = env, archive
        pooling = PooledEditCritic if isinstance(prior, EditCritic) else PooledCritic
        self.critic = pooling.over(prior, settings.spreads)
        self.settings, self._rng = settings, rng
        self._typical = [labelled.state for labelled in offline[-_TYPICAL_TASKS:]]
        self._shortfall = 0.0
        for labelled in offline:
            self.critic.observe(labelled)
        self._readmit([])

    def run(self) -> Iterator[Round]:
        """Yield each round, until all are played or the budget cannot pay for another."""
        for _ in range(self.settings.rounds):
            if self.env.evaluator.calls_left < 2:  # a baseline and one entrant
                return
            with suppress(FilteredError):  # such a round teaches nothing
                yield self.race()

    def race(self) -> Round:
        """Play one round: measure the entrants on one task, and rank the archive anew."""
        self.env.begin(self._rng)
        entrants = self._choose(state := self.env.state)
        measured = Labelled(state, tuple(entrants), tuple(self.env.probe(entrants).tolist()))

        surprise = self.critic.observe(measured)
        if changed := self._has_changed(surprise):
            self.critic.evidence.discount(_KEPT_AFTER_A_CHANGE)
        self._typical = [*self._typical, state][-_TYPICAL_TASKS:]
        self._readmit(entrants)
        return Round(measured, surprise, changed)

    def _choose(self, state: State) -> list[Strategy]:
        """Thompson sampling: each place goes to the best strategy left, under a guess of its own.

        Elites compete with their children for the places, and so are measured again.
        """
        critic, elites = self.critic, self.archive.strategies()
        places = int(min(self.settings.entrants, self.env.evaluator.calls_left))
        boldness = [0.0] + [self.settings.boldness] * (places - 1)
        guesses = critic.evidence.guesses(critic.describe([state])[0], boldness, self._rng)
        priors = critic.prior([state], elites)[0]
        parents = [elites[np.argmax(priors + guess.gains(elites))] for guess in guesses]
        children = [
            climb(parent, elites, guess, self.settings.moves, self._rng)
            for parent, guess in zip(parents, guesses, strict=True)
        ]
        field = list({strategy.id: strategy for strategy in children + elites}.values())
        priors, entrants = critic.prior([state], field)[0], []
        for guess in guesses[: len(field)]:
            best = int(np.argmax(priors + guess.gains(field)))
            priors[best] = -np.inf
            entrants.append(field[best])
        return [entrants[i] for i in np.argsort(-critic.predict([state], entrants)[0])]

    def _has_changed(self, surprise: float) -> bool:
        """Page's cumulative sum test, for gains that keep falling short of their predictions."""
        self._shortfall = max(0.0, self._shortfall - surprise - _CHANCE_SURPRISE)
        if self.settings.alarm is None or self._shortfall < self.settings.alarm:
            return False
        self._shortfall = 0.0
        return True

    def _readmit(self, entrants: Sequence[Strategy]) -> None:
        """Every elite earns its place anew. Only what the engine has measured gets one."""
        field = self.archive.strategies() + [s for s in entrants if s not in self.archive]
        gains = self.critic.predict(self._typical, field)
        means = gains.mean(axis=0).tolist()
        by_mean = sorted(range(len(field)), key=lambda i: -means[i])
        order = dict.fromkeys(covering(gains, self.settings.specialists) + by_mean)
        self.archive.refill([(field[i], means[i]) for i in order])
        self.critic.retain(self.archive.strategies())


def covering(gains: NDArray[np.float64], most: int) -> list[int]:
    """Columns, each the one that adds most to the rows' best gains so far, while any does."""
    chosen: list[int] = []
    best = gains.min(axis=1, keepdims=True)
    while len(chosen) < most and (added := (gains - best).clip(0).sum(axis=0)).max() > 0:
        chosen.append(int(added.argmax()))
        best = np.maximum(best, gains[:, chosen[-1:]])
    return chosen
