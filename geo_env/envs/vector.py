"""The forms for `gym.make_vec`, in which all episodes' work is done together."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from geo_env.envs.base import TaskEnv
from geo_env.envs.edit import EditEnv
from geo_env.envs.interface import Episodes, Flags, Info, Positions
from geo_env.envs.live import GEOEnv
from geo_env.envs.replay import ReplayEnv
from geo_env.envs.simulated import SimEnv
from geo_env.envs.text import TextEnv
from geo_env.errors import ConfigError
from geo_env.hashing import derive_seed

Single = TypeVar("Single", bound=TaskEnv, covariant=True)

Seeds = int | Sequence[int | None] | None


class TaskVectorEnv(VectorEnv[Any, Any, Any], Generic[Single]):
    """The base of the vector environments that `gym.make_vec` returns.

    Each takes `num_envs`, `autoreset_mode` and the arguments of its single form. The episodes share
    one seed and one budget.

    An episode that has ended begins anew on the next step, which ignores its action. With
    `autoreset_mode="SameStep"` it does so at once, and with `"Disabled"` only on `reset`. For
    speed, the simulator and the replay keep objects and texts out of their batched info.
    `episodes[i].info()` has all of it.
    """

    metadata = TaskEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    single_form: type[Single]

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **arguments: Any,
    ) -> None:
        if num_envs < 1:
            raise ConfigError(f"num_envs is {num_envs}. Ask for at least 1.")
        if autoreset_mode not in (*AutoresetMode, *(mode.value for mode in AutoresetMode)):
            raise ConfigError('autoreset_mode must be "NextStep", "SameStep" or "Disabled".')
        self.metadata = self.metadata | {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self.single: Single = self.single_form(**arguments)
        self.num_envs, self.render_mode = num_envs, self.single.render_mode
        self.single_observation_space = self.single.observation_space
        self.single_action_space = self.single.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._episodes: Episodes | None = None

    @property
    def episodes(self) -> Episodes:
        """The episodes that are under way."""
        if self._episodes is None:
            raise ConfigError("No episode has begun. Call reset() first.")
        return self._episodes

    def reset(self, *, seed: Seeds = None, options: Info | None = None) -> tuple[Any, Info]:
        """Begin all episodes anew, or those that `options["reset_mask"]` marks.

        With a list of seeds, each begins on the task that its seed gives the single form.
        """
        options = dict(options or {})
        where = self._reset_mask(options.pop("reset_mask", None))
        task, shared, own = self.single.chosen_task(options), None, list[int | None]()
        if isinstance(seed, int | np.integer) and where.all():
            shared = int(seed)
        elif isinstance(seed, int | np.integer):
            own = self._own_seeds(range(seed, seed + self.num_envs))
        elif seed is not None:
            own = self._own_seeds(seed)
        # Episodes that go on keep their draws, so only a whole reset restarts them.
        if where.all() and any(each is not None for each in own):
            shared = derive_seed(*own)
        super().reset(seed=shared)
        if shared is not None:
            self.single.restart(shared)

        tasks = self._draw(self.num_envs) if task is None else np.full(self.num_envs, task)
        for i, each in enumerate(own):
            if task is None and each is not None:
                tasks[i] = np.random.default_rng(each).integers(len(self.single.tasks))
        if where.all():
            episodes = self.single.rules.begin_many(tasks, self.np_random)
        else:
            episodes = self.episodes.renew(where, tasks[where], self.np_random)
        self._episodes = episodes = self._replace_filtered(episodes, where, tasks[where], task)
        return episodes.observations(), _flagged(episodes.infos(), where)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        """Take one action in each episode, and return Gymnasium's five values as batches."""
        before, everyone = self.episodes, np.ones(self.num_envs, bool)
        if isinstance(actions, str) or _length(actions) != self.num_envs:
            raise ConfigError(f"step() takes a list of {self.num_envs} actions.")
        self.single.check_actions(actions)
        if self.metadata["autoreset_mode"] == AutoresetMode.DISABLED and before.ended.any():
            raise ConfigError('An episode has ended. Call reset(options={"reset_mask": ended}).')
        after = self._renew(before.advance(actions, self.np_random), before.ended)
        rewards, ended, final = after.rewards, after.ended, {}
        truncated = after.filtered
        if self.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP and ended.any():
            last = np.fromiter(iterate(self.observation_space, after.observations()), dtype=object)
            last[~ended] = None
            final = _flagged(
                {"final_obs": last, "final_info": _flagged(after.infos(), ended)}, ended
            )
            after = self._renew(after, ended)
        observations, infos = after.observations(), _flagged(after.infos(), everyone) | final
        self._episodes = after
        return observations, rewards, ended & ~truncated, truncated, infos

    def action_masks(self) -> Flags:
        """Return a row for each episode, which is true for the actions that are allowed."""
        return self.episodes.masks()

    def render(self) -> Any:
        """Return a description of each episode as text."""
        return tuple(self.episodes[i].render() for i in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        """Close the single environment that the episodes share."""
        self.single.close()

    def _renew(self, episodes: Episodes, where: Flags) -> Episodes:
        if not where.any():
            return episodes
        tasks = self._draw(int(where.sum()))
        return self._replace_filtered(episodes.renew(where, tasks, self.np_random), where, tasks)

    def _replace_filtered(
        self, episodes: Episodes, new: Flags, tasks: Positions, asked_for: int | None = None
    ) -> Episodes:
        """The `new` episodes have just begun on `tasks`."""
        while (filtered := new & episodes.filtered).any():
            self.single.leave_out(tasks[filtered[new]].tolist(), asked_for is not None)
            new, tasks = filtered, self._draw(int(filtered.sum()))
            episodes = episodes.renew(new, tasks, self.np_random)
        return episodes

    def _reset_mask(self, mask: Any) -> Flags:
        where = np.ones(self.num_envs, bool) if mask is None else np.asarray(mask)
        if where.shape != (self.num_envs,) or where.dtype != bool or not where.any():
            raise ConfigError(f"reset_mask must be {self.num_envs} booleans, and one of them True.")
        return where

    def _own_seeds(self, seeds: Any) -> list[int | None]:
        if _length(seeds) != self.num_envs or not all(
            seed is None or (isinstance(seed, int | np.integer) and seed >= 0) for seed in seeds
        ):
            raise ConfigError(
                f"seed must be a whole number from 0, or a list of {self.num_envs} such or None."
            )
        return [None if seed is None else int(seed) for seed in seeds]

    def _draw(self, count: int) -> Positions:
        return np.asarray(self.single.draw(self.np_random, count))


def _length(actions: Any) -> int | None:
    try:
        return len(actions)
    except TypeError:
        return None


def _flagged(infos: Info, where: Flags) -> Info:
    """Gymnasium wants beside each key which environments have it."""
    return infos | {f"_{key}": where.copy() for key in infos}


class GEOVectorEnv(TaskVectorEnv[GEOEnv]):
    """The vector form of `GEOEnv`."""

    single_form = GEOEnv


class SimVectorEnv(TaskVectorEnv[SimEnv]):
    """The vector form of `SimEnv`."""

    single_form = SimEnv


class ReplayVectorEnv(TaskVectorEnv[ReplayEnv]):
    """The vector form of `ReplayEnv`."""

    single_form = ReplayEnv


class EditVectorEnv(TaskVectorEnv[EditEnv]):
    """The vector form of `EditEnv`."""

    single_form = EditEnv


class TextVectorEnv(TaskVectorEnv[TextEnv]):
    """The vector form of `TextEnv`."""

    single_form = TextEnv


def native_vector_env(envs: Any) -> TaskVectorEnv[TaskEnv]:
    if not isinstance(native := getattr(envs, "unwrapped", None), TaskVectorEnv):
        raise ConfigError('Give what gym.make_vec returns by default, as for "GEO-Sim-v0".')
    return native
