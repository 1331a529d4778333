import os
from collections.abc import Sequence
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from geo_env.core import Evaluator, State, TaskFeatures
from geo_env.engines import EngineSpec, open_engine
from geo_env.envs.rendering import render_state, typical_answer
from geo_env.errors import ConfigError
from geo_env.models import DEFAULT_MODEL, CallCache
from geo_env.models.cache import CacheLocation
from geo_env.models.encoders import DEFAULT_ENCODER, SentenceEncoder
from geo_env.rewriting import Failure, RewriterSpec, open_rewriter
from geo_env.scoring import Metric, Uncited
from geo_env.settings import Settings
from geo_env.strategies import Strategy, load_pool
from geo_env.strategies.pool import PoolSource
from geo_env.tasks import Task, load_tasks

Observation = NDArray[np.float32]
Info = dict[str, Any]


class EnvSettings(Settings):
    samples: PositiveInt | None = None
    max_rewrites: PositiveInt = 3
    metric: Metric = "overall"
    reward: Literal["step", "final"] = "step"
    uncited: Uncited = "zero"
    pool_size: PositiveInt | None = None
    budget: PositiveInt | None = None
    encoder: str = DEFAULT_ENCODER
    observe_document: bool = False
    render_mode: Literal["ansi"] | None = None


class GEOEnv(gym.Env[Observation, Any]):
    """Rewrite one source so that an AI search engine cites it more.

    ## Actions
    `Discrete(K + 1)`. 0 stops, and 1 to K apply a strategy of the pool. `action_masks()` rules
    out those already used. Taking one all the same uses up a step and changes nothing.

    ## Observation
    One vector in [-1, 1]: the task's features (see `TaskFeatures`), a flag for each strategy
    used, the fraction of rewrites left, and the latest share. `observe_document=True` appends
    the current text's embedding.

    ## Reward
    The change in the target's share of the answer. An episode's rewards add up to the final
    share minus the baseline. `reward="final"` pays it all at the end, for one engine call.

    ## Episode end
    `terminated` on stopping, or after `max_rewrites` steps. It is never truncated.

    ## Info
    - `task_id`, `query`, `document`, and `applied`, the names of the strategies used
    - `baseline` and `impression`, the first and the latest share
    - `answer`, `uncited_rate` and `trimmed`, of the latest engine call
    - `rewrite_failure`: None, "empty", "cut_off" or "not_a_document"
    - `action_mask`, and `masked_action` if this step took one that it ruled out
    - `state` and `pool`, for agents that read text

    ## Arguments
    - `dataset`, `split`: as for `load_tasks`, or a list of tasks
    - `engine`, `rewriter`: a server's URL, a Hub name, a folder, a mapping of settings, or
      "module:factory". `engine` may also be "extractive".
    - `strategies`, `pool_size`: as for `load_pool`
    - `cache`: a folder or False. By default the user's cache folder.
    - `samples`: answers in an engine call. By default 5, or 32 if extractive.
    - `max_rewrites` (3), `metric` ("overall", "word" or "pos"), `reward` ("step" or "final")
    - `uncited`: an answer without citations gives each source "zero", or a "uniform" share
    - `budget`: engine calls, after which `BudgetExceededError` is raised
    - `encoder`, `observe_document`, `render_mode` ("ansi")

    `reset(options={"task": 3})` takes a task by position; otherwise one is drawn.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        dataset: str | os.PathLike[str] | Sequence[Task] = "builtin",
        *,
        split: str = "all",
        engine: EngineSpec = DEFAULT_MODEL,
        rewriter: RewriterSpec = DEFAULT_MODEL,
        strategies: PoolSource = "seeds",
        cache: CacheLocation = None,
        **settings: Any,
    ) -> None:
        self.settings = options = EnvSettings.parse(settings, "arguments for GEO-v0")
        self.render_mode = options.render_mode
        self.tasks = _tasks(dataset, split)
        self.pool = load_pool(strategies, options.pool_size)
        self._cache = CallCache(cache)
        self._encoder = SentenceEncoder(options.encoder, self._cache)
        opened = open_engine(engine, self._cache)
        self.evaluator = Evaluator(
            opened,
            open_rewriter(rewriter, self._cache),
            TaskFeatures(self._encoder),
            samples=options.samples or int(getattr(opened, "default_samples", 5)),
            metric=options.metric,
            uncited=options.uncited,
            budget=options.budget,
        )
        self._state: State | None = None
        self._steps_left = 0
        first = self.tasks[0]
        example = State(task=first, text=first.document, features=self.evaluator.features(first))
        self.observation_space = gym.spaces.Box(-1, 1, self._observe(example, 0).shape, np.float32)
        self.action_space = gym.spaces.Discrete(len(self.pool) + 1)

    @property
    def state(self) -> State:
        if self._state is None:
            raise ConfigError("No episode has begun. Call reset() first.")
        return self._state

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        task = self._choose_task(options or {})
        if seed is not None:
            self.evaluator.restart(seed)
        (self._state,) = self.evaluator.start([task])
        self._steps_left = self.settings.max_rewrites
        return self._observe(self.state, self._steps_left), self._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        before = state = self.state
        if not self._steps_left:
            raise ConfigError("The episode has ended. Call reset() to begin another.")
        if not self.action_space.contains(action):
            raise ConfigError(
                f"Action {action!r} is not a whole number from 0 to {len(self.pool)}."
            )
        masked = not self.action_masks()[int(action)]
        steps_left = self._steps_left - 1 if action else 0
        failure = None
        if action and not masked:
            measure_now = self.settings.reward == "step"
            apply = self.evaluator.evaluate if measure_now else self.evaluator.rewrite
            (outcome,) = apply([(state, self.pool[int(action) - 1])])
            state, failure = outcome.state, outcome.failure
        if not steps_left and state.evaluation is None:
            (state,) = self.evaluator.measure([state])
        observation = self._observe(state, steps_left)
        # Only now, so that a step that failed can be tried again.
        self._state, self._steps_left = state, steps_left
        info = self._info(failure, masked)
        return observation, state.share - before.share, not steps_left, False, info

    def probe(self, strategies: Sequence[Strategy]) -> NDArray[np.float64]:
        """The gain of each strategy, in the pool or not, from this state, without advancing."""
        if not all(isinstance(strategy, Strategy) for strategy in strategies):
            raise ConfigError("probe takes a list of Strategy objects, such as seed_strategies().")
        outcomes = self.evaluator.evaluate([(self.state, strategy) for strategy in strategies])
        return np.array([outcome.gain for outcome in outcomes])

    def action_masks(self) -> NDArray[np.bool_]:
        """True for each action that is allowed: stopping, and the strategies not yet used."""
        return np.array([True, *(strategy not in self.state.applied for strategy in self.pool)])

    def render(self) -> Any:
        return render_state(self.state, self.settings.metric)

    def close(self) -> None:
        self._cache.close()

    def _choose_task(self, options: dict[str, Any]) -> Task:
        position = options.get("task")
        known = gym.spaces.Discrete(len(self.tasks))
        if set(options) - {"task"} or not (position is None or known.contains(position)):
            raise ConfigError(
                f'reset takes options={{"task": N}}, with N from 0 to {len(self.tasks) - 1}; '
                f"got {options!r}."
            )
        if position is None:
            position = self.np_random.integers(len(self.tasks))
        return self.tasks[int(position)]

    def _observe(self, state: State, steps_left: int) -> Observation:
        progress = [strategy in state.applied for strategy in self.pool]
        parts: list[Any] = [
            state.features,
            [*progress, steps_left / self.settings.max_rewrites, state.share],
        ]
        if self.settings.observe_document:
            parts.append(self._encoder.encode([state.text or ""])[0])
        return np.concatenate(parts, dtype=np.float32).clip(-1, 1)

    def _info(self, failure: Failure | None = None, masked: bool = False) -> Info:
        state, evaluation = self.state, self.state.evaluation
        return {
            "task_id": state.task.id,
            "query": state.task.query,
            "document": state.text,
            "applied": tuple(strategy.name for strategy in state.applied),
            "baseline": state.baseline,
            "impression": state.share,
            "answer": typical_answer(state, self.settings.metric),
            "uncited_rate": evaluation.uncited / len(evaluation.answers) if evaluation else 0.0,
            "trimmed": bool(evaluation and evaluation.trimmed),
            "rewrite_failure": failure,
            "action_mask": self.action_masks(),
            "masked_action": masked,
            "state": state,
            "pool": self.pool,
        }


def _tasks(dataset: str | os.PathLike[str] | Sequence[Task], split: str) -> Sequence[Task]:
    if isinstance(dataset, str | os.PathLike):
        return load_tasks(dataset, split)
    if not dataset or split != "all" or not all(isinstance(task, Task) for task in dataset):
        raise ConfigError(
            "dataset must be a name, a file, or a list of Task objects with no split."
        )
    return list(dataset)
