from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveInt

from geo_env.core import Evaluation, Evaluator, Layout
from geo_env.core.retrieval import RetrieverSettings
from geo_env.engines import CalibratedEngine, EngineSpec, open_engine
from geo_env.envs.base import Dataset, StrategyEnv, open_retriever, open_tasks
from geo_env.envs.edit_rules import PROGRESS_WIDTH, EditEngineRules, EditTableRules
from geo_env.envs.interface import EpisodeSettings, Rules
from geo_env.envs.tabled import TableEpisode
from geo_env.errors import ConfigError
from geo_env.models import CallCache
from geo_env.models.cache import CacheLocation
from geo_env.models.encoders import DEFAULT_RANKER
from geo_env.rewriting import Editor, EditorSettings
from geo_env.rewriting.editor import pool_for
from geo_env.rewriting.page import SLOT_WIDTH, EditLimits
from geo_env.scoring import Uncited
from geo_env.strategies import Strategy
from geo_env.strategies.pool import PoolSource
from geo_env.surrogate.edit_world import (
    PACKAGED_EDITS,
    ComputedWorld,
    EditWorld,
    PackagedWorld,
    load_packaged,
)
from geo_env.surrogate.tables import fits
from geo_env.surrogate.tables.pages import PageTable, TableEvaluator
from geo_env.tasks import Task

_NEED_TEXTS = {"withhold", "retriever", "ranker", "samples", "uncited", *EditLimits.model_fields}


class EditingSettings(EpisodeSettings, EditLimits):
    """Those that GEO-Edit-v0 shares with `parallel_env`."""

    ranker: str = DEFAULT_RANKER
    withhold: NonNegativeInt = 0
    samples: PositiveInt | None = None
    uncited: Uncited = "zero"
    budget: PositiveInt | None = None
    pool_size: PositiveInt | None = None

    @property
    def slots(self) -> int:
        return self.fact_slots + self.sentence_slots

    def for_editor(self) -> EditorSettings:
        return EditorSettings(**self.model_dump(include={*EditorSettings.model_fields}))

    def for_evaluator(self) -> dict[str, Any]:
        return self.model_dump(include={"samples", "metric", "uncited", "budget"})

    def layout(self) -> Layout:
        return Layout(f"of {self.slots} edits", self.ranker, fact_slots=self.fact_slots)

    def spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]]:
        """Of observations and of actions."""
        width = self.slots * SLOT_WIDTH + PROGRESS_WIDTH
        return gym.spaces.Box(-1, 1, (width,), np.float32), gym.spaces.Discrete(self.slots + 1)


class EditSettings(EditingSettings):
    noise: float = Field(default=0.0, ge=0, le=10)
    retriever: RetrieverSettings | None = None


class EditEnv(StrategyEnv):
    """Choose which of the owner's facts to add to a page, and which sentences to drop.

    ## Actions
    `Discrete(17)`. 0 stops, 1 to 8 add a fact at the top, and 9 to 16 drop a sentence. The slots
    are in no telling order. The page may grow by 25 words and keeps one of its own sentences, and
    `action_masks()` rules out the rest. Taking such an action uses up a step and changes nothing.

    ## Observation
    One vector in [-1, 1]. Each slot has nine numbers: its relevance to the query, its words / 50,
    whether it has a number, its overlap with the page, the rivals and the query, its content words
    beyond the query's / 25, whether it is used, and whether it is allowed. Then come the words
    left / 100, the fraction of edits left, and the latest share.

    ## Reward and episode end
    As in `GEOEnv`.

    ## Info
    As in `GEOEnv`, and `state.page` has the slots. On a calibrated engine there is no `answer`,
    and `regret` is exactly what this step lost against the best page that was still in reach.

    ## Arguments
    - `dataset`, `withhold`: as for `GEOEnv`. By default 700 MS MARCO tasks are played from
      packaged numbers, with no text and no model.
    - `split`: by default "fit" of the packaged tasks, and "all" of a dataset
    - `engine` ("calibrated"): with a dataset, any of `GEOEnv`'s
    - `noise` (0): on a calibrated engine, a multiple of the reference model's sampling noise
    - `spare_words` (25), `fact_slots` (8), `sentence_slots` (8), `ranker`: as for the editor
    - `strategies`, `pool_size`: the edit rules that `info["pool"]` offers to planners
    - `max_rewrites` (3), `reward`, `metric`, `samples`, `uncited`, `budget`, `cache`,
      `retriever`, `render_mode`: as for `GEOEnv`
    """

    evaluator: Evaluator
    settings: EditSettings

    def __init__(
        self,
        dataset: Dataset | None = None,
        *,
        split: str | None = None,
        engine: EngineSpec = "calibrated",
        strategies: PoolSource = "edits",
        cache: CacheLocation | CallCache = None,
        **settings: Any,
    ) -> None:
        options = EditSettings.parse(settings, "arguments for GEO-Edit-v0")
        editing, self.layout, retriever = options.for_editor(), options.layout(), None
        self.pool = pool_for(editing, strategies, options.pool_size)
        self._cache: CallCache | None = None
        world: EditWorld | None = None
        tasks: Sequence[Task]
        if dataset is None or _is_textless(dataset):
            world = packaged = _packaged(options, engine)
            tasks = (
                packaged.tasks(split or "fit") if dataset is None else open_tasks(dataset, "all")
            )
        else:
            tasks = open_tasks(dataset, split or "all", options.withhold)
            self._cache = CallCache.at(cache)
            opened, editor = open_engine(engine, self._cache), Editor(editing, self._cache)
            retriever = open_retriever(options.retriever, dataset, options.withhold, self._cache)
            listed = fits(options.slots, options.max_rewrites, ordered=False)
            if isinstance(opened, CalibratedEngine) and listed:
                world = ComputedWorld(opened, editor, self._cache, retriever)
        rules: Rules
        if world:
            table = PageTable(world, tasks, editing, options.max_rewrites, options.noise)
            self.evaluator = core = TableEvaluator(table, options.budget)
            core.retriever = retriever
            rules = EditTableRules(core, options, self.pool, self.layout)
        elif options.noise:
            raise ConfigError(
                "noise needs a calibrated engine, and so few edits that all pages can be listed. "
                "Leave it out."
            )
        else:
            shared = options.for_evaluator()
            self.evaluator = Evaluator(opened, editor, retriever=retriever, **shared)
            rules = EditEngineRules(self.evaluator, tasks, options, self.pool, self.layout)
        super().__init__(tasks, rules, options)
        self.observation_space, self.action_space = options.spaces()

    @property
    def last_action(self) -> int:
        return self.settings.slots

    def regrets(self) -> NDArray[np.float64]:
        """The regret of each action from this state."""
        if not isinstance(self.episode, TableEpisode):
            raise ConfigError('Regret is known only on a calibrated engine. Use "calibrated".')
        return self.episode.regrets()

    def close(self) -> None:
        if self._cache:
            self._cache.close()

    def _probe(self, strategies: Sequence[Strategy]) -> list[float]:
        state = self.state
        if isinstance(self.episode, TableEpisode):  # it has a share, but keeps no evaluation
            state = replace(state, evaluation=Evaluation((), {}, 0))
        return [each.gain for each in self.evaluator.evaluate([(state, s) for s in strategies])]


def _is_textless(dataset: Dataset) -> bool:
    """As are the `tasks` of the packaged form, some of which may be played again."""
    listed = dataset if isinstance(dataset, list | tuple) else ()
    return bool(listed) and all(isinstance(task, Task) and not task.query for task in listed)


def _packaged(options: EditSettings, engine: EngineSpec) -> PackagedWorld:
    usual = EditSettings()
    changed = [name for name in _NEED_TEXTS if getattr(options, name) != getattr(usual, name)]
    changed += ["engine"] * (engine != "calibrated")
    changed += [f"max_rewrites over {PACKAGED_EDITS}"] * (options.max_rewrites > PACKAGED_EDITS)
    if changed:
        raise ConfigError(
            f"The packaged tasks are numbers alone, and {min(changed)} needs texts. Give a "
            'dataset, such as "builtin-facts".'
        )
    return load_packaged()
