from collections.abc import Sequence
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from geo_env.core import Evaluator, Layout, TaskFeatures
from geo_env.engines import EngineSpec, open_engine
from geo_env.envs.base import Dataset, StrategyEnv, open_retriever, open_tasks
from geo_env.envs.evaluated import StrategyRules
from geo_env.envs.interface import EngineEpisodeSettings
from geo_env.models import DEFAULT_MODEL, CallCache
from geo_env.models.cache import CacheLocation
from geo_env.models.encoders import DEFAULT_ENCODER, SentenceEncoder
from geo_env.rewriting import Rewriter, RewriterSpec, open_rewriter, rewriter_settings
from geo_env.rewriting.editor import pool_for
from geo_env.strategies import Strategy, pool_fingerprint
from geo_env.strategies.pool import PoolSource


class LiveSettings(EngineEpisodeSettings):
    pool_size: PositiveInt | None = None
    encoder: str = DEFAULT_ENCODER
    observe_document: bool = False
    competition: NonNegativeInt = 0


class GEOEnv(StrategyEnv):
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
    `terminated` on stopping, or after `max_rewrites` steps. It is `truncated` only if the
    engine's content filter refuses a step's text. That step is undone and has no score, and its
    reward of 0 is not to be learned from. `reset` passes over a task that the filter refuses.

    ## Info
    - `task_id`, `query`, `document`, and `applied`, the names of the strategies used
    - `baseline` and `impression`, the first and the latest share
    - `answer`, `uncited_rate` and `trimmed`, of the latest engine call
    - `rewrite_failure`: None, "empty", "cut_off", "not_a_document", "unfaithful" or "filtered"
    - `filtered`, if the engine's content filter has truncated the episode
    - `fidelity`: the `Fidelity` of the latest rewrite to the original, if it was asked for
    - `action_mask`, and `masked_action` if this step took one that it ruled out
    - `rank`, with a retriever: the current page's, from 1
    - `engine_calls`, so far in this episode
    - `state` and `pool`, for agents that read text, and `layout`, for those that read numbers

    ## Arguments
    - `dataset`, `split`, `withhold`: as for `load_tasks`, or a list of tasks
    - `engine`, `rewriter`: a server's URL, a Hub name, a folder, a mapping of settings, or
      "module:factory". `engine` may also be "calibrated", a folder from `geo calibrate`, or
      "extractive". `rewriter` may be "editor", whose seeds are the edit rules.
    - `strategies`, `pool_size`: as for `load_pool`
    - `cache`: a folder or False. By default the user's cache folder.
    - `samples`: answers in an engine call. By default 5, or 1 if calibrated and 32 if extractive.
    - `max_rewrites` (3), `metric` ("overall", "word" or "pos"), `reward` ("step" or "final")
    - `uncited`: an answer without citations gives each source "zero", or a "uniform" share
    - `budget`: engine calls, after which `BudgetExceededError` is raised
    - `fidelity`: "report", "penalise" or "reject" an unfaithful rewrite, or `FidelitySettings`
    - `competition` (0): so many rivals each apply a random seed strategy before the baseline
    - `retriever`: "bm25", "encoder", a sentence encoder's name, or `{"model": ..., "top_k": 5}`.
      The engine then reads the best `top_k` of all the dataset's sources, and a page that is not
      among them has a share of 0.
    - `encoder`, `observe_document`, `render_mode` ("ansi")

    `reset(options={"task": 3})` takes a task by position; otherwise one is drawn.
    """

    def __init__(
        self,
        dataset: Dataset = "builtin",
        *,
        split: str = "all",
        engine: EngineSpec = DEFAULT_MODEL,
        rewriter: RewriterSpec = DEFAULT_MODEL,
        strategies: PoolSource = "seeds",
        cache: CacheLocation | CallCache = None,
        **settings: Any,
    ) -> None:
        options = LiveSettings.parse(settings, "arguments for GEO-v0")
        tasks = open_tasks(dataset, split, options.withhold)
        named = rewriter if isinstance(rewriter, Rewriter) else rewriter_settings(rewriter)
        self.pool = pool_for(named, strategies, options.pool_size)
        self.layout = Layout(
            pool_fingerprint(self.pool), options.encoder, observe_document=options.observe_document
        )
        self._cache = CallCache.at(cache)
        opened = open_engine(engine, self._cache), open_rewriter(rewriter, self._cache)
        encoder = SentenceEncoder(options.encoder, self._cache)
        self.evaluator = Evaluator(
            *opened,
            TaskFeatures(encoder),
            competition=options.competition,
            retriever=open_retriever(options.retriever, dataset, options.withhold, self._cache),
            **options.for_evaluator(self._cache),
        )
        watching = encoder if options.observe_document else None
        rules = StrategyRules(self.evaluator, tasks, options, self.pool, self.layout, watching)
        super().__init__(tasks, rules, options)
        embedding = watching.encode([tasks[0].document]).size if watching else 0
        self._set_spaces(len(self.evaluator.features(tasks[0])), embedding)

    def close(self) -> None:
        self._cache.close()

    def _probe(self, strategies: Sequence[Strategy]) -> list[float]:
        outcomes = self.evaluator.evaluate([(self.state, strategy) for strategy in strategies])
        return [outcome.gain for outcome in outcomes]
