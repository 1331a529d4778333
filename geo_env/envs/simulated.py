import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import NonNegativeFloat, PositiveInt

from geo_env.core import GainModel, Layout, State, TaskFeatures
from geo_env.envs.base import Dataset, StrategyEnv, open_tasks
from geo_env.envs.evaluated import StrategyRules
from geo_env.envs.interface import EpisodeSettings, Rules
from geo_env.envs.tabled import TableRules
from geo_env.errors import ConfigError
from geo_env.models import CallCache
from geo_env.models.cache import CacheLocation
from geo_env.models.encoders import DEFAULT_ENCODER, SentenceEncoder
from geo_env.rewriting import RewriterSpec, open_rewriter
from geo_env.strategies import Strategy, load_pool, pool_fingerprint
from geo_env.strategies.pool import PoolSource
from geo_env.surrogate import (
    CriticSpec,
    FastCritic,
    Pessimistic,
    Recording,
    Simulator,
    load_recording,
    open_critic,
)
from geo_env.surrogate.tables import PredictedTable, fits
from geo_env.tasks import Task


class SimSettings(EpisodeSettings):
    pessimism: NonNegativeFloat = 0.0
    pool_size: PositiveInt | None = None
    encoder: str | None = None


class SimEnv(StrategyEnv):
    """`GEO-Sim-v0`: play `GEO-v0` with a critic's prediction in place of the engine.

    ## Actions, observation and episode end

    These are as in `GEOEnv`. The share in the observation is the predicted one.

    ## Reward

    The reward is the critic's predicted gain, as far as that keeps the share between 0 and 1. It
    has no noise. A recorded task starts at its recorded share. Any other starts at the fast
    critic's prediction, or with another critic at an even split.

    ## Info

    The keys are those of `GEOEnv`, but there is no answer. `document` is `None` where no text is
    known, and `engine_calls` counts the calls that `GEO-v0` would have made. There is one more key:

    - `regret` is what this step lost against the best predicted sequence of strategies. It is
      absent with a rewriter, or with more than about 50,000 sequences.

    ## Arguments

    - `recording` (`None`) is the recording whose tasks are played. By default it is `"msmarco"`,
      which is built in.
    - `dataset` (`None`) gives other tasks to play instead, as for `GEOEnv`, and loads the encoder.
      It is `"builtin"` if the critic or a rewriter needs texts and no recording is given.
    - `split` (`None`) chooses among the tasks. By default it is `"train"` of a recording, and
      `"all"` of a dataset.
    - `critic` (`None`) is a run's or a critic's folder, `"module:factory"`, or a `GainModel`. By
      default it is the fast critic of the recording's training tasks.
    - `rewriter` (`None`) makes real texts, and is named as for `GEOEnv`. Without one, a critic that
      reads the text can simulate only one step.
    - `pessimism` (0) takes this multiple of the critic's uncertainty from each gain. It needs a
      critic with an `uncertainty` method.
    - `encoder` (`None`) is by default that of the recording or the critic.
    - `metric` is by default the one that the critic predicts, and no other is allowed.
    - `strategies`, `pool_size`, `cache`, `max_rewrites`, `reward` and `render_mode` are as for
      `GEOEnv`.
    """

    def __init__(
        self,
        dataset: Dataset | None = None,
        *,
        recording: str | os.PathLike[str] | Recording | None = None,
        split: str | None = None,
        critic: CriticSpec | None = None,
        rewriter: RewriterSpec | None = None,
        strategies: PoolSource = "seeds",
        cache: CacheLocation | CallCache = None,
        **settings: Any,
    ) -> None:
        options = SimSettings.parse(settings, "arguments for GEO-Sim-v0")
        self.pool = load_pool(strategies, options.pool_size)
        self._cache_location = cache
        self._cache: CallCache | None = None
        self.critic = model = (
            FastCritic.of(recording or "msmarco", options.metric)
            if critic is None
            else open_critic(critic)
        )
        if isinstance(model, FastCritic) and model is not critic:
            model.cache = cache
        reads_text = getattr(model, "reads_text", False)
        options = _fit_to_critic(options, model, one_step=reads_text and not rewriter)

        if dataset is None and recording is None and (reads_text or rewriter):
            dataset = "builtin"
        source = None if dataset is not None else load_recording(recording or "msmarco")
        self.layout = _layout(self.pool, options.encoder, source, model)
        if source:
            source = source.select(split or "train")
            starts = [source.state(task, (), options.metric) for task in source.tasks]
        else:
            starts = self._predicted_starts(open_tasks(dataset or (), split or "all"))
        if (reads_text or rewriter) and starts[0].text is None:
            raise ConfigError(
                "This critic or rewriter needs texts, and the recording has none. Give a dataset, "
                "or a recording made with texts=true."
            )

        paying = Pessimistic(model, options.pessimism) if options.pessimism else model
        writer = open_rewriter(rewriter, self._open_cache()) if rewriter else None
        self.evaluator = Simulator(paying, starts, writer)
        tasks = [start.task for start in starts]
        rules: Rules
        if writer or not fits(len(self.pool), options.max_rewrites):
            rules = StrategyRules(self.evaluator, tasks, options, self.pool, self.layout)
        else:
            table = PredictedTable(paying, starts, self.pool, options.max_rewrites)
            rules = TableRules(table, options, self.pool, self.layout)
        super().__init__(tasks, rules, options)
        self._set_spaces(len(starts[0].features))

    def close(self) -> None:
        """Close the cache of calls, if one was opened."""
        if self._cache:
            self._cache.close()

    def _probe(self, strategies: Sequence[Strategy]) -> list[float]:
        state = self.state
        return [o.gain for o in self.evaluator.evaluate([(state, s) for s in strategies])]

    def _predicted_starts(self, tasks: Sequence[Task]) -> list[State]:
        features = TaskFeatures(SentenceEncoder(self.layout.encoder, self._open_cache()))
        starts = []
        for task in tasks:
            state = State(task=task, text=task.document, features=features(task))
            share = 1 / len(task.sources)
            if isinstance(self.critic, FastCritic):
                share = self.critic.baseline(state)
            starts.append(replace(state, baseline=share, share=share))
        return starts

    def _open_cache(self) -> CallCache:
        """Not before it is needed, since the default simulator touches no disk."""
        self._cache = self._cache or CallCache.at(self._cache_location)
        return self._cache


def _fit_to_critic(options: SimSettings, critic: GainModel, one_step: bool) -> SimSettings:
    """Settings that were left out follow the critic. Those that contradict it are refused."""
    given = options.model_fields_set
    metric = getattr(critic, "metric", options.metric)
    if "metric" in given and metric != options.metric:
        raise ConfigError(f"The critic predicts the {metric} share. Leave out metric.")
    if one_step and "max_rewrites" in given and options.max_rewrites > 1:
        raise ConfigError(
            "This critic reads the current text, so it can simulate only one step. Set "
            "max_rewrites=1, or give a rewriter."
        )
    steps = 1 if one_step else options.max_rewrites
    return options.model_copy(update={"metric": metric, "max_rewrites": steps})


def _layout(
    pool: Sequence[Strategy], encoder: str | None, recording: Recording | None, critic: GainModel
) -> Layout:
    stored = {
        "The recording": recording and recording.layout,
        "The critic": getattr(critic, "layout", None),
    }
    known = {subject: layout for subject, layout in stored.items() if layout}
    usual = next((layout.encoder for layout in known.values()), DEFAULT_ENCODER)
    layout = Layout(pool_fingerprint(pool), encoder or usual)
    for subject, other in known.items():
        other.require_features(layout, subject)
    return layout
