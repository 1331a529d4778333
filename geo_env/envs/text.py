"""The environment whose action is the new document."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym

from geo_env.core import Evaluator
from geo_env.core.rewrites import adopt
from geo_env.engines import EngineSpec, open_engine
from geo_env.envs.base import Dataset, TaskEnv, open_retriever, open_tasks
from geo_env.envs.evaluated import EvaluatedEpisode, EvaluatedRules
from geo_env.envs.interface import EngineEpisodeSettings
from geo_env.errors import ConfigError
from geo_env.models import DEFAULT_MODEL, CallCache
from geo_env.models.cache import CacheLocation
from geo_env.tasks.task import MAX_SOURCE_CHARACTERS

_SURROGATE = re.compile("[\ud800-\udfff]")
_SAMPLED_WORDS = ("page", "answer", "source", "café", "Straße", "λόγος", "検索", "🔎", "42")


class UnicodeText(gym.Space[str]):
    """Any text of up to a million characters.

    It is no `spaces.Text`, so that AsyncVectorEnv refuses the shared memory that would garble it.
    """

    def __init__(self) -> None:
        super().__init__(dtype=str)

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= MAX_SOURCE_CHARACTERS and not _SURROGATE.search(x)

    def sample(self, mask: None = None, probability: None = None) -> str:
        return " ".join(self.np_random.choice(_SAMPLED_WORDS, 8)) + "."

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UnicodeText)

    def __repr__(self) -> str:
        return "UnicodeText()"


class TextEnv(TaskEnv):
    """`GEO-Text-v0`: write the new document yourself, with no strategies and no rewriter.

    ## Actions

    An action is the whole new document, in any script and of up to a million characters. A blank
    one stops. The same one again uses up a step, pays 0 and costs no engine call.

    ## Observation

    It is `{"query": ..., "document": ...}`. The rivals and the facts are in `info["state"].task`.

    ## Reward and episode end

    These are as in `GEOEnv`.

    ## Info

    The keys are those of `GEOEnv`, without `applied`, `action_mask`, `masked_action`, `pool` and
    `layout`.

    ## Arguments

    These have the same defaults and meanings as for `GEOEnv`:

    - `dataset`, `split` and `withhold` give the tasks.
    - `engine`, `retriever`, `samples`, `metric` and `uncited` say how a share is measured.
    - `max_rewrites`, `reward` and `fidelity` set the rules of an episode.
    - `cache` keeps the calls, `budget` limits them, and `render_mode` may be `"ansi"`.

    Gymnasium's `AsyncVectorEnv` needs `shared_memory=False` for this environment.
    """

    def __init__(
        self,
        dataset: Dataset = "builtin",
        *,
        split: str = "all",
        engine: EngineSpec = DEFAULT_MODEL,
        cache: CacheLocation | CallCache = None,
        **settings: Any,
    ) -> None:
        options = EngineEpisodeSettings.parse(settings, "arguments for GEO-Text-v0")
        tasks = open_tasks(dataset, split, options.withhold)
        self._cache = CallCache.at(cache)
        self.evaluator = Evaluator(
            open_engine(engine, self._cache),
            retriever=open_retriever(options.retriever, dataset, options.withhold, self._cache),
            **options.for_evaluator(self._cache),
        )
        super().__init__(tasks, _TextRules(self.evaluator, tasks, options), options)
        self.observation_space = gym.spaces.Dict(query=UnicodeText(), document=UnicodeText())
        self.action_space = UnicodeText()

    def check_action(self, action: Any) -> None:
        if not self.action_space.contains(action):
            raise ConfigError(
                f"The new document must be a str of at most {MAX_SOURCE_CHARACTERS:,} characters, "
                f"with no lone surrogate; got {action!r:.60}."
            )

    def close(self) -> None:
        """Close the cache of calls."""
        self._cache.close()


class _TextRules(EvaluatedRules):
    core: Evaluator

    def act(
        self, episodes: Sequence[EvaluatedEpisode], actions: Sequence[str]
    ) -> list[EvaluatedEpisode]:
        after = []
        for episode, text in zip(episodes, actions, strict=True):
            outcome = adopt(episode.state, text, self.core.checker)
            left = episode.steps_left - 1 if text.strip() else 0
            after.append(
                replace(episode, state=outcome.state, failure=outcome.failure, steps_left=left)
            )
        return after

    def observe(self, episode: EvaluatedEpisode) -> dict[str, Any]:
        return {"query": episode.state.task.query, "document": episode.state.text}

    def stack(self, observations: Sequence[dict[str, str]]) -> dict[str, tuple[str, ...]]:
        return {key: tuple(each[key] for each in observations) for key in ("query", "document")}
