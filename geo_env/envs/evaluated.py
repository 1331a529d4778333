"""Episodes in which every step goes through an evaluation core."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_env.core import EvaluationCore, Layout, State
from geo_env.core.filtering import all_refused
from geo_env.envs.interface import EpisodeSettings, Flags, Info, Observation, Positions, Survey
from geo_env.envs.rendering import render_state, typical_answer
from geo_env.models.encoders import SentenceEncoder
from geo_env.rewriting import Failure
from geo_env.strategies import Strategy
from geo_env.tasks import Task


@dataclass(frozen=True)
class EvaluatedEpisode:
    rules: "EvaluatedRules"
    state: State
    steps_left: int
    paid_share: float  # the baseline and all rewards so far
    paid_penalty: float = 0.0
    engine_calls: int = 1
    reward: float = 0.0
    failure: Failure | None = None
    masked: bool = False
    failures: int = 0  # of all its rewrites

    @property
    def ended(self) -> bool:
        return not self.steps_left or self.state.filtered

    def advance(self, action: Any, rng: np.random.Generator) -> "EvaluatedEpisode":
        return self.rules.advance([self], [action])[0]

    def paid(self, measured: State) -> "EvaluatedEpisode":
        """After an engine call on its text."""
        fine = measured.penalty - self.paid_penalty
        return replace(
            self,
            state=measured,
            reward=measured.share - self.paid_share - fine,
            paid_penalty=measured.penalty,
            paid_share=measured.share,
            engine_calls=self.engine_calls + 1,
        )

    def observation(self) -> Any:
        return self.rules.observe(self)

    def mask(self) -> Flags:
        return self.rules.mask(self.state)

    def info(self) -> Info:
        return self.rules.info(self)

    def render(self) -> str:
        return render_state(self.state, self.rules.settings.metric, not self.state.evaluation)

    def fair_gain(self) -> float:
        return float(EvaluatedEpisodes(self.rules, [self]).fair_gains()[0])


@dataclass(frozen=True)
class EvaluatedEpisodes:
    rules: "EvaluatedRules"
    members: Sequence[EvaluatedEpisode]

    @property
    def rewards(self) -> NDArray[np.float64]:
        return np.array([episode.reward for episode in self.members])

    @property
    def ended(self) -> Flags:
        return np.array([episode.ended for episode in self.members])

    @property
    def filtered(self) -> Flags:
        return np.array([episode.state.filtered for episode in self.members])

    def __getitem__(self, position: int) -> EvaluatedEpisode:
        return self.members[position]

    def advance(self, actions: Sequence[Any], rng: np.random.Generator) -> "EvaluatedEpisodes":
        running = np.flatnonzero(~self.ended).tolist()
        moved = self.rules.advance([self[i] for i in running], [actions[i] for i in running])
        return self._with(~self.ended, moved)

    def renew(
        self, where: Flags, tasks: Positions, rng: np.random.Generator
    ) -> "EvaluatedEpisodes":
        return self._with(where, self.rules.begin_many(tasks, rng).members)

    def observations(self) -> Any:
        return self.rules.stack([episode.observation() for episode in self.members])

    def masks(self) -> Flags:
        return np.array([episode.mask() for episode in self.members])

    def infos(self) -> Info:
        rows = [episode.info() for episode in self.members]
        return {key: _column([row[key] for row in rows]) for key in rows[0]}

    def fair_gains(self) -> NDArray[np.float64]:
        core = self.rules.core
        with core.outside_budget(), core.past_filters():
            states = core.measure([episode.state for episode in self.members], "report")
        return np.array([state.gain for state in states])

    def _with(self, where: Flags, episodes: Sequence[EvaluatedEpisode]) -> "EvaluatedEpisodes":
        new = iter(episodes)
        members = [next(new) if flag else e for flag, e in zip(where, self.members, strict=True)]
        return EvaluatedEpisodes(self.rules, members)


def rank_info(core: EvaluationCore, state: State) -> Info:
    """The page's rank, where a retriever stands before the engine."""
    retriever = getattr(core, "retriever", None)
    return {"rank": retriever.retrieve(state.task, state.text).rank} if retriever else {}


def _column(values: Sequence[Any]) -> NDArray[Any]:
    if isinstance(values[0], int | float | np.ndarray):
        return np.array(values)
    return np.fromiter(values, dtype=object)


def survey_by(core: EvaluationCore, tasks: Sequence[Task], pool: Sequence[Strategy]) -> Survey:
    with core.past_filters():
        states = core.start(tasks, with_features=False)
        pairs = [(state, strategy) for state in states if not state.filtered for strategy in pool]
        outcomes = core.evaluate(pairs)
    unchanged = sum(
        state.wording is not None and outcome.state.wording == state.wording
        for (state, _), outcome in zip(pairs, outcomes, strict=True)
    )
    gains = np.full((len(states), len(pool)), np.nan)
    found = np.reshape([outcome.gain for outcome in outcomes], (-1, len(pool)))
    gains[[not state.filtered for state in states]] = found
    gains[np.isnan(gains).any(axis=1)] = np.nan  # strategies are compared on the same tasks
    if states and np.isnan(gains).all():
        raise all_refused("tasks on which the strategies were tried")
    return Survey(gains, len(states) + len(pairs) - unchanged)


class EvaluatedRules(ABC):
    """When the engine is asked and what is paid. A subclass says what an action does."""

    pool: Sequence[Strategy] = ()
    with_features = False

    def __init__(
        self, core: EvaluationCore, tasks: Sequence[Task], settings: EpisodeSettings
    ) -> None:
        self.core, self._tasks, self.settings = core, tasks, settings

    @abstractmethod
    def act(
        self, episodes: Sequence[EvaluatedEpisode], actions: Sequence[Any]
    ) -> list[EvaluatedEpisode]:
        """Each episode with its new state, unmeasured, and its steps left."""

    @abstractmethod
    def observe(self, episode: EvaluatedEpisode) -> Any: ...

    @abstractmethod
    def stack(self, observations: Sequence[Any]) -> Any: ...

    def mask(self, state: State) -> Flags:
        return np.array([True, *(strategy not in state.applied for strategy in self.pool)])

    def restart(self, seed: int) -> None:
        self.core.restart(seed)

    def survey(self, tasks: Positions) -> Survey:
        return survey_by(self.core, [self._tasks[i] for i in tasks], self.pool)

    def begin(self, task: int, rng: np.random.Generator) -> EvaluatedEpisode:
        return self.begin_many(np.array([task]), rng)[0]

    def begin_many(self, tasks: Positions, rng: np.random.Generator) -> EvaluatedEpisodes:
        with self.core.past_filters():
            states = self.core.start([self._tasks[i] for i in tasks], self.with_features)
        steps = self.settings.max_rewrites
        return EvaluatedEpisodes(self, [EvaluatedEpisode(self, s, steps, s.share) for s in states])

    def _is_paid(self, episode: EvaluatedEpisode) -> bool:
        return episode.ended or self.settings.reward == "step"

    def advance(
        self, episodes: Sequence[EvaluatedEpisode], actions: Sequence[Any]
    ) -> list[EvaluatedEpisode]:
        cleared = [replace(e, reward=0.0, failure=None, masked=False) for e in episodes]
        after = self.act(cleared, actions)
        due = {i: e for i, e in enumerate(after) if not e.state.evaluation and self._is_paid(e)}
        with self.core.past_filters():
            states = self.core.measure([episode.state for episode in due.values()])
        for (i, episode), state in zip(due.items(), states, strict=True):
            if state.filtered:  # the step is undone, so that an agent can bootstrap from there
                undone, calls = cleared[i].state.as_filtered(), episode.engine_calls + 1
                after[i] = replace(cleared[i], state=undone, engine_calls=calls)
                continue
            after[i] = episode.paid(state)
        return after

    def info(self, episode: EvaluatedEpisode) -> Info:
        state, evaluation = episode.state, episode.state.evaluation
        answers = len(evaluation.answers) if evaluation else 0
        return {
            "task_id": state.task.id,
            "query": state.task.query,
            "document": state.text,
            "baseline": state.baseline,
            "impression": episode.paid_share,
            "engine_calls": episode.engine_calls,
            "answer": typical_answer(state, self.settings.metric),
            "uncited_rate": evaluation.uncited / answers if evaluation and answers else 0.0,
            "trimmed": bool(evaluation and evaluation.trimmed),
            "filtered": state.filtered,
            "state": state,
            "fidelity": state.fidelity,
            "rewrite_failure": episode.failure,
        } | rank_info(self.core, state)

    def choices(self, episode: EvaluatedEpisode, layout: Layout) -> Info:
        """The part of `info` that environments with numbered actions have."""
        return {
            "applied": episode.state.steps,
            "action_mask": episode.mask(),
            "masked_action": episode.masked,
            "pool": self.pool,
            "layout": layout,
        }


class StrategyRules(EvaluatedRules):
    """0 stops, and any other number applies a strategy of the pool. A Strategy applies itself."""

    with_features = True

    def __init__(
        self,
        core: EvaluationCore,
        tasks: Sequence[Task],
        settings: EpisodeSettings,
        pool: Sequence[Strategy],
        layout: Layout,
        document_encoder: SentenceEncoder | None = None,
    ) -> None:
        super().__init__(core, tasks, settings)
        self.pool, self._layout, self._document_encoder = pool, layout, document_encoder

    def act(
        self, episodes: Sequence[EvaluatedEpisode], actions: Sequence[Any]
    ) -> list[EvaluatedEpisode]:
        after, moves = [], {}
        for i, (episode, action) in enumerate(zip(episodes, actions, strict=True)):
            strategy = action if isinstance(action, Strategy) else [None, *self.pool][int(action)]
            masked = strategy in episode.state.applied
            steps_left = episode.steps_left - 1 if strategy else 0
            after.append(replace(episode, steps_left=steps_left, masked=masked))
            if strategy and not masked:
                moves[i] = (episode.state, strategy)
        for i, outcome in zip(moves, self.core.rewrite(list(moves.values())), strict=True):
            failures = after[i].failures + bool(outcome.failure)
            after[i] = replace(
                after[i], state=outcome.state, failure=outcome.failure, failures=failures
            )
        return after

    def observe(self, episode: EvaluatedEpisode) -> Observation:
        progress = [episode.steps_left / self.settings.max_rewrites, episode.paid_share]
        parts: list[Any] = [episode.state.features, ~episode.mask()[1:], progress]
        if self._document_encoder:
            parts.append(self._document_encoder.encode([episode.state.text or ""])[0])
        return np.concatenate(parts, dtype=np.float32).clip(-1, 1)

    def stack(self, observations: Sequence[Observation]) -> Observation:
        return np.stack(observations)

    def info(self, episode: EvaluatedEpisode) -> Info:
        return super().info(episode) | self.choices(episode, self._layout)
