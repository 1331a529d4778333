import os
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from geo_env.core import Layout
from geo_env.envs.base import StrategyEnv
from geo_env.envs.interface import EpisodeSettings
from geo_env.envs.tabled import TableEpisode, TableRules
from geo_env.errors import ConfigError
from geo_env.strategies import Strategy, load_pool, pool_fingerprint
from geo_env.strategies.pool import PoolSource
from geo_env.surrogate import Recording, load_recording
from geo_env.surrogate.tables import RecordedTable, fits


class ReplaySettings(EpisodeSettings):
    max_rewrites: PositiveInt = 1
    samples: int | None = Field(default=None, ge=1, le=10_000)
    pool_size: PositiveInt | None = None


class ReplayEnv(StrategyEnv):
    """`GEO-Replay-v0`: play a recording of `GEO-v0`, with no model and with known regret.

    ## Actions, observation and episode end

    These are as in `GEOEnv`, but an episode has one rewrite by default. With more, `action_masks()`
    also rules out the continuations that were not recorded.

    ## Reward

    The reward is the change in share. Each share is the mean of `samples` answers, drawn with
    replacement from those recorded for the text.

    ## Info

    The keys are those of `GEOEnv`, without `answer`, `uncited_rate`, `trimmed` and `filtered`.
    Unless the recording has texts, `query` is empty and `document` is `None`. There is one more
    key:

    - `regret` is what this step lost, in expectation, against the best recorded course.

    ## Arguments

    - `recording` (`"msmarco"`) is a file that `geo record` wrote. The default is built in.
    - `split` (`"train"`) may also be `"test"` or `"all"`, or `"fit"` or `"validation"`, which are
      the two parts of the training tasks.
    - `strategies` (`None`) and `pool_size` (`None`) choose some of the recording's strategies. By
      default all are offered.
    - `samples` (`None`) is the number of answers behind a share. By default it is as many as the
      recording's engine calls had.
    - `max_rewrites` (1) is the most steps that an episode can have.
    - `metric`, `reward` and `render_mode` are as for `GEOEnv`.
    """

    def __init__(
        self,
        recording: str | os.PathLike[str] | Recording = "msmarco",
        *,
        split: str = "train",
        strategies: PoolSource | None = None,
        **settings: Any,
    ) -> None:
        options = ReplaySettings.parse(settings, "arguments for GEO-Replay-v0")
        self.recording = load_recording(recording).select(split)
        self.pool = load_pool(strategies or self.recording.pool, options.pool_size)
        self.layout = Layout(pool_fingerprint(self.pool), self.recording.encoder)
        self.recording.layout.require_features(self.layout, "The recording")
        self._refuse_depth(options.max_rewrites)
        table = RecordedTable(
            self.recording,
            self.recording.positions(self.pool),
            options.max_rewrites,
            options.metric,
            options.samples or self.recording.provenance["samples"],
        )
        rules = TableRules(table, options, self.pool, self.layout)
        super().__init__([start.task for start in table.starts], rules, options)
        self._set_spaces(len(table.starts[0].features))

    def regrets(self) -> NDArray[np.float64]:
        """Return what each action would lose against the best recorded course."""
        return cast(TableEpisode, self.episode).regrets()

    def _probe(self, strategies: Sequence[Strategy]) -> list[float]:
        episode = cast(TableEpisode, self.episode)
        table, at = episode.rules.table, episode.at
        actions, gains = {s.id: action for action, s in enumerate(self.pool, start=1)}, []
        for strategy in strategies:
            node = table.tree.child[at.node, actions.get(strategy.id, 0)]
            if node == at.node or not table.reachable(at.task, node):
                raise ConfigError(
                    f"The strategy {strategy.name!r} was not recorded from this state. Probe it "
                    "on GEO-v0 or GEO-Sim-v0."
                )
            changed = table.text_id(at.task, node) != table.text_id(at.task, at.node)
            gains.append(table.draw(at.task, node, self.np_random) - at.share if changed else 0.0)
        return gains

    def _refuse_depth(self, max_rewrites: int) -> None:
        chains = (chain for task in self.recording.tasks for chain in task.rewritten)
        if max_rewrites > (longest := max(map(len, chains))):
            raise ConfigError(
                f"The recording's longest chain has {longest} rewrites. Lower max_rewrites."
            )
        if not fits(len(self.pool), max_rewrites):
            raise ConfigError("There are too many chains to list. Lower max_rewrites or pool_size.")
