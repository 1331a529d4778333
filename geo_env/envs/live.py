import os
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from geo_env.core import Evaluator, State, TaskFeatures
from geo_env.engines import EngineSpec, open_engine
from geo_env.envs.episodes import EnvSettings, Episode, EpisodeRules, Info, Observation
from geo_env.envs.rendering import render_state
from geo_env.errors import ConfigError
from geo_env.models import DEFAULT_MODEL, CallCache
from geo_env.models.cache import CacheLocation
from geo_env.models.encoders import SentenceEncoder
from geo_env.rewriting import RewriterSpec, open_rewriter
from geo_env.strategies import Strategy, load_pool
from geo_env.strategies.pool import PoolSource
from geo_env.tasks import Task, load_tasks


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
        cache: CacheLocation | CallCache = None,
        **settings: Any,
    ) -> None:
        self.settings = options = EnvSettings.parse(settings, "arguments for GEO-v0")
        self.render_mode = options.render_mode
        self.tasks = _tasks(dataset, split)
        self.pool = load_pool(strategies, options.pool_size)
        self._cache = cache if isinstance(cache, CallCache) else CallCache(cache)
        opened = open_engine(engine, self._cache)
        self.evaluator = Evaluator(
            opened,
            open_rewriter(rewriter, self._cache),
            TaskFeatures(SentenceEncoder(options.encoder, self._cache)),
            samples=options.samples or getattr(opened, "default_samples", None) or 5,
            metric=options.metric,
            uncited=options.uncited,
            budget=options.budget,
        )
        self.rules = EpisodeRules(self.evaluator, self.tasks, self.pool, options)
        self._episode: Episode | None = None
        first = self.tasks[0]
        example = State(task=first, text=first.document, features=self.evaluator.features(first))
        shape = self.rules.observe(Episode(example, 0)).shape
        self.observation_space = gym.spaces.Box(-1, 1, shape, np.float32)
        self.action_space = gym.spaces.Discrete(len(self.pool) + 1)

    @property
    def episode(self) -> Episode:
        if self._episode is None:
            raise ConfigError("No episode has begun. Call reset() first.")
        return self._episode

    @property
    def state(self) -> State:
        return self.episode.state

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        (self._episode,) = self.rules.begin(1, self.np_random, seed, options)
        return self.rules.observe(self.episode), self.rules.info(self.episode)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        (episode,) = self.rules.advance([self.episode], [action])
        observation, info = self.rules.observe(episode), self.rules.info(episode)
        self._episode = episode
        return observation, episode.reward, episode.ended, False, info

    def probe(self, strategies: Sequence[Strategy]) -> NDArray[np.float64]:
        """The gain of each strategy, in the pool or not, from this state, without advancing."""
        if not all(isinstance(strategy, Strategy) for strategy in strategies):
            raise ConfigError("probe takes a list of Strategy objects, such as seed_strategies().")
        outcomes = self.evaluator.evaluate([(self.state, strategy) for strategy in strategies])
        return np.array([outcome.gain for outcome in outcomes])

    def action_masks(self) -> NDArray[np.bool_]:
        """True for each action that is allowed: stopping, and the strategies not yet used."""
        return self.rules.mask(self.episode)

    def render(self) -> Any:
        return render_state(self.state, self.settings.metric)

    def close(self) -> None:
        self._cache.close()


def _tasks(dataset: str | os.PathLike[str] | Sequence[Task], split: str) -> Sequence[Task]:
    if isinstance(dataset, str | os.PathLike):
        return load_tasks(dataset, split)
    if not dataset or split != "all" or not all(isinstance(task, Task) for task in dataset):
        raise ConfigError(
            "dataset must be a name, a file, or a list of Task objects with no split."
        )
    return list(dataset)
