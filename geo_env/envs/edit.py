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
    """The arguments that `GEO-Edit-v0` shares with `parallel_env`."""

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
        """Return the observation space and the action space."""
        width = self.slots * SLOT_WIDTH + PROGRESS_WIDTH
        return gym.spaces.Box(-1, 1, (width,), np.float32), gym.spaces.Discrete(self.slots + 1)


class EditSettings(EditingSettings):
    noise: float = Field(default=0.0, ge=0, le=10)
    retriever: RetrieverSettings | None = None


class EditEnv(StrategyEnv):
    """`GEO-Edit-v0`: choose which of the owner's facts to add, and which sentences to drop.

    ## Actions

    The space is `Discrete(17)` by default. Action 0 stops, 1 to 8 each add a fact at the top of the
    page, and 9 to 16 each drop a sentence. The order of these slots tells nothing of their worth.
    The page may grow by 25 words and must keep one of its own sentences. `action_masks()` rules out
    the edits that break a limit. Taking one anyway uses up a step and changes nothing.

    ## Observation

    It is one vector of numbers between -1 and 1, and has 147 of them by default. Each slot has
    these nine, in this order:

    - its relevance to the query;
    - its number of words, divided by 50;
    - whether it has a number;
    - its overlap with the rest of the page, with the rivals, and with the query;
    - its content words beyond the query's, divided by 25;
    - whether its edit has been made, and whether it is allowed.

    The last three numbers are the words left divided by 100, the fraction of edits left, and the
    latest share.

    ## Reward and episode end

    These are as in `GEOEnv`.

    ## Info

    The keys are those of `GEOEnv`, and `info["state"].page` holds the slots. On a calibrated engine
    all pages that can be reached are listed, unless there are too many. There is then no `answer`,
    `uncited_rate`, `trimmed` or `filtered`, but there is one more key:

    - `regret` is exactly what this step lost against the best page that was still in reach.

    ## Arguments

    - `dataset` (`None`) gives the tasks, as for `GEOEnv`. By default, 700 MS MARCO tasks are played
      from packaged numbers, with no text and no model.
    - `split` (`None`) chooses among them. By default it is `"fit"` of the packaged tasks, which
      also have `"validation"` and `"test"`, and `"all"` of a dataset.
    - `noise` (0) adds this multiple of the reference model's sampling noise to each share. It is at
      most 10, and needs a calibrated engine.
    - `max_rewrites` (3) is the number of edits in an episode. More than 3 need a dataset.
    - `strategies` (`"edits"`) and `pool_size` (all) give the edit rules that `info["pool"]` offers
      to planners.
    - `reward`, `metric`, `budget`, `cache` and `render_mode` are as for `GEOEnv`.

    These arguments need a dataset:

    - `engine` (`"calibrated"`) may be any engine that `GEOEnv` takes.
    - `spare_words` (25) is the number of words by which the page may grow.
    - `fact_slots` (8) and `sentence_slots` (8) are the numbers of slots. A task that has more
      offers its most relevant facts and its least relevant sentences.
    - `ranker` (`"cross-encoder/ms-marco-MiniLM-L6-v2"`) is the model that rates relevance.
    - `withhold`, `retriever`, `samples` and `uncited` are as for `GEOEnv`.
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
        """Return what each action would lose against the best page that is still in reach."""
        if not isinstance(self.episode, TableEpisode):
            raise ConfigError('Regret is known only on a calibrated engine. Use "calibrated".')
        return self.episode.regrets()

    def close(self) -> None:
        """Close the cache of calls."""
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
