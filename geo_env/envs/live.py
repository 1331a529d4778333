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
    """`GEO-v0`: rewrite one source so that an AI search engine cites it more.

    ## Actions

    The space is `Discrete(K + 1)` for a pool of K strategies. Action 0 stops, and 1 to K each apply
    a strategy. `action_masks()` rules out those already used. Taking one anyway uses up a step and
    changes nothing.

    ## Observation

    It is one vector of numbers between -1 and 1. It holds the task's features (see `TaskFeatures`),
    a flag for each strategy that has been used, the fraction of rewrites left, and the latest
    share.

    ## Reward

    The reward is the change in the target's share of the answer. An episode's rewards add up to the
    final share minus the baseline.

    ## Episode end

    An episode is `terminated` on stopping, or after `max_rewrites` steps. It is `truncated` only if
    the engine's content filter refuses a step's text. That step is undone and has no score, so do
    not learn from its reward of 0. `reset` passes over a task that the filter refuses.

    ## Info

    - `task_id` and `query` identify the task, and `document` is the current text.
    - `applied` holds the names of the strategies that have been used.
    - `baseline` is the original's share, and `impression` is the latest share measured.
    - `answer` is the sampled answer nearest to the mean share. It is `None` while a rewrite awaits
      the engine.
    - `uncited_rate` is the fraction of the latest call's answers that cite nothing.
    - `trimmed` says whether that call's sources were shortened to fit the context.
    - `rewrite_failure` is `None`, or says why this step's rewrite failed: `"empty"`, `"cut_off"`,
      `"not_a_document"`, `"unfaithful"` or `"filtered"`.
    - `filtered` says whether the engine's content filter has truncated the episode.
    - `fidelity` is the `Fidelity` of the latest rewrite, if the check is on.
    - `action_mask` marks the allowed actions, and `masked_action` says whether this step took one
      that was not allowed.
    - `rank` is the page's rank, counting from 1. It is there only with a retriever.
    - `engine_calls` counts the calls in this episode. The totals are in
      `env.unwrapped.evaluator.tally`.
    - `state` is the `State` and `pool` holds the strategies, for agents that read text.
    - `layout` is the `Layout`, by which a policy checks that it fits this environment.

    ## Arguments

    - `dataset` (`"builtin"`) and `split` (`"all"`) give the tasks, as for `load_tasks`. A list of
      `Task` also works.
    - `withhold` (0) gives a task without facts the sentences of this many rivals as its facts.
    - `engine` (`"HuggingFaceTB/SmolLM2-360M-Instruct"`) answers the query. It is a name on the Hub,
      a folder, a server's URL, `"module:factory"` or a mapping of settings. It may also be
      `"calibrated"`, a folder from `geo calibrate`, or `"extractive"`.
    - `rewriter` (the same model) applies the strategies, and is named in the same ways. It may also
      be `"editor"`, whose seeds are the edit rules.
    - `strategies` (`"seeds"`) is the pool: `"seeds"`, `"edits"`, a run folder, an archive file or a
      list of `Strategy`.
    - `pool_size` (`None`) keeps only the first so many. By default all are kept, or of an archive
      as many as its run used.
    - `samples` (`None`) is the number of answers in one engine call. By default it is 5, but 1 on
      the calibrated engine and 32 on the extractive one.
    - `max_rewrites` (3) is the most steps that an episode can have.
    - `metric` (`"overall"`) says how a share is measured. The others are `"word"` and `"pos"`.
    - `reward` (`"step"`) pays after every step. `"final"` pays everything at the end, and needs
      only one engine call beside the baseline.
    - `uncited` (`"zero"`) gives no source a share of an answer that cites nothing. `"uniform"`
      divides such an answer evenly.
    - `cache` (`None`) is the folder for model calls, or `False` for none. By default it is the
      user's cache folder.
    - `budget` (`None`) limits the engine calls. Work that could overrun it raises
      `BudgetExceededError` before it starts.
    - `fidelity` (`None`) says what to do with an unfaithful rewrite: `"report"`, `"penalise"` or
      `"reject"`. It may also be a mapping of `FidelitySettings`.
    - `competition` (0) is the number of rivals that each apply a random seed strategy before the
      baseline is measured.
    - `retriever` (`None`) puts a search over all the dataset's sources before the engine. It is
      `"bm25"`, `"encoder"`, a sentence encoder's name, or a mapping such as `{"model": "bm25",
      "top_k": 5}`. A page outside the best `top_k` has a share of 0.
    - `encoder` (`"sentence-transformers/all-MiniLM-L6-v2"`) makes the observation's embeddings. It
      may be a `"module:factory"` whose `encode(texts)` returns unit vectors.
    - `observe_document` (`False`) appends the current text's embedding to the observation.
    - `render_mode` (`None`) may be `"ansi"`, for rendering as text.

    `reset(options={"task": 3})` takes a task by its position. Otherwise one is drawn at random.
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
        """Close the cache of calls."""
        self._cache.close()

    def _probe(self, strategies: Sequence[Strategy]) -> list[float]:
        outcomes = self.evaluator.evaluate([(self.state, strategy) for strategy in strategies])
        return [outcome.gain for outcome in outcomes]
