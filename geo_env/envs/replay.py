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
    """GEO-v0 from a recording: no model runs, and the regret of every action is known.

    ## Actions, observation and episode end
    As in `GEOEnv`, with one rewrite by default. With more, `action_masks()` also rules out the
    continuations that were not recorded.

    ## Reward
    The change in share, where each share is the mean of `samples` answers drawn with replacement
    from those recorded for the text.

    ## Info
    As in `GEOEnv`, without the answer. `query` is empty and `document` None unless the recording
    has texts. `regret` is what this step lost, in expectation, against the best recorded course.
    `regrets()` gives that for every action.

    ## Arguments
    - `recording`: what `geo record` wrote. By default "msmarco", which is built in.
    - `split`: "train" (the default), "test" or "all"; or "fit" and "validation", the parts of train
    - `strategies`, `pool_size`: some of the recording's. By default all.
    - `samples`: by default as many as the recording's engine calls had
    - `max_rewrites` (1), `metric`, `reward`, `render_mode`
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
        """The regret of each action from this state."""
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
