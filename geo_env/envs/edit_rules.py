"""Episodes of edits: looked up in a table, or measured by any engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from geo_env.core import Evaluator, Layout, State
from geo_env.envs.evaluated import EvaluatedEpisode, EvaluatedRules, rank_info, survey_by
from geo_env.envs.interface import EpisodeSettings, Flags, Info, Observation, Positions, Survey
from geo_env.envs.tabled import Cursor, TableEpisode, TableEpisodes, TableRules
from geo_env.rewriting import Page
from geo_env.rewriting.page import MUCH_ROOM, SLOT_WIDTH, Array
from geo_env.strategies import Strategy
from geo_env.surrogate.tables.pages import PageTable, TableEvaluator
from geo_env.surrogate.tables.table import Index
from geo_env.tasks import Task

# After the slots' rows come the words left, the edits left and the share.
PROGRESS_WIDTH = 3


def slot_rows(observation: Any) -> Any:
    """A row for each slot, from one observation or several. It takes torch's tensors too."""
    return observation[..., :-PROGRESS_WIDTH].reshape(*observation.shape[:-1], -1, SLOT_WIDTH)


def _observation(rows: Array, words_left: Any, edits_left: Any, share: Any) -> Observation:
    flat = rows.reshape(*rows.shape[:-2], -1)
    observation = np.empty((*flat.shape[:-1], flat.shape[-1] + PROGRESS_WIDTH), np.float32)
    observation[..., :-PROGRESS_WIDTH] = flat
    observation[..., -3] = np.minimum(words_left / MUCH_ROOM, 1)
    observation[..., -2], observation[..., -1] = edits_left, share
    return observation


class EditTableRules(TableRules):
    table: PageTable

    def __init__(
        self,
        core: TableEvaluator,
        settings: EpisodeSettings,
        pool: Sequence[Strategy],
        layout: Layout,
    ) -> None:
        super().__init__(core.table, settings, pool, layout)
        self.core = core

    def restart(self, seed: int) -> None:
        self.core.restart(seed)

    def survey(self, tasks: Positions) -> Survey:
        return survey_by(self.core, [self.table.starts[i].task for i in tasks], self.pool)

    def episode(self, at: Cursor) -> "EditTableEpisode":
        return EditTableEpisode(self, at)

    def more_infos(self, episodes: TableEpisodes) -> Info:
        if not self.core.retriever:
            return {}
        states = (episodes[i].state for i in range(len(episodes.ended)))
        return {"rank": np.array([rank_info(self.core, state)["rank"] for state in states])}

    def start(self, task: Index, rng: np.random.Generator) -> Cursor:
        self.core.spend(np.size(task))
        return super().start(task, rng)

    def move(self, at: Cursor, action: Index, rng: np.random.Generator) -> Cursor:
        after = super().move(at, action, rng)
        self.core.spend(int(np.count_nonzero(after.engine_calls != at.engine_calls)))
        return after

    def observe(self, at: Cursor) -> Observation:
        surveyed = self.table.slots(at.task).survey(~self.table.tree.unused[at.node, 1:])
        return _observation(*surveyed, at.steps_left / self._max_rewrites, at.share)

    def mask(self, at: Cursor) -> Flags:
        """The table ends with the last edit, and so does all that is allowed."""
        mask = super().mask(at)
        mask[..., 1:] &= np.asarray(at.steps_left > 0)[..., None]
        return mask


@dataclass(frozen=True)
class EditTableEpisode(TableEpisode):
    rules: EditTableRules

    @cached_property
    def state(self) -> State:
        table, at, edits = self.rules.table, self.at, list[int]()
        path = int(at.path)
        while path:
            path, action = divmod(path, table.tree.child.shape[1])
            edits.insert(0, action - 1)
        page = Page(table.slots(at.task), tuple(edits))
        shares: dict[str, Any] = {"baseline": float(at.baseline), "share": float(at.share)}
        return State(task=table.starts[at.task].task, text=page.text, page=page, **shares)

    def info(self) -> Info:
        return super().info() | rank_info(self.rules.core, self.state)


class EditEngineRules(EvaluatedRules):
    def __init__(
        self,
        core: Evaluator,
        tasks: Sequence[Task],
        settings: EpisodeSettings,
        pool: Sequence[Strategy],
        layout: Layout,
    ) -> None:
        super().__init__(core, tasks, settings)
        self.pool, self._layout = pool, layout

    def act(
        self, episodes: Sequence[EvaluatedEpisode], actions: Sequence[Any]
    ) -> list[EvaluatedEpisode]:
        after = []
        for episode, action in zip(episodes, map(int, actions), strict=True):
            masked = not self.mask(episode.state)[action]
            state = episode.state.edited(action - 1 if action and not masked else None)
            steps_left = episode.steps_left - 1 if action else 0
            after.append(replace(episode, state=state, steps_left=steps_left, masked=masked))
        return after

    def mask(self, state: State) -> Flags:
        return np.append(True, cast(Page, state.page).allowed)

    def observe(self, episode: EvaluatedEpisode) -> Observation:
        page, left = cast(Page, episode.state.page), episode.steps_left / self.settings.max_rewrites
        return _observation(page.rows, page.words_left, left, episode.paid_share)

    def stack(self, observations: Sequence[Observation]) -> Observation:
        return np.stack(observations)

    def info(self, episode: EvaluatedEpisode) -> Info:
        return super().info(episode) | self.choices(episode, self._layout)
