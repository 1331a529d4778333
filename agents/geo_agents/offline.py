"""An agent's episodes as a Minari data set, for offline RL."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from geo_agents.interface import Agent
from geo_agents.loops import prepare, steps
from geo_env import ConfigError
from geo_env.envs.text import UnicodeText
from geo_env.extras import require_extra
from geo_env.hashing import derive_seed
from geo_env.tasks.task import MAX_SOURCE_CHARACTERS

# Minari stores arrays, so objects such as the state stay out.
_INFOS = ("action_mask", "baseline", "impression", "regret", "rank")


def export_minari(
    agent: Agent,
    env: gym.Env[Any, Any],
    dataset_id: str,
    episodes: int,
    seed: int = 0,
    **metadata: Any,
) -> Any:
    """Play so many episodes, store them as the Minari data set `dataset_id`, and return it.

    `env` comes from `gym.make`, with names and paths for its arguments, so that Minari can make it
    again. `metadata` goes to `minari.create_dataset_from_buffers`, as `author` does.
    """
    require_extra("minari", "minari", "export_minari")
    import minari

    if episodes < 1:
        raise ConfigError(f"episodes is {episodes}. Ask for at least 1.")
    prepare(agent, env)
    spec = _storable_spec(env)
    _require_free(dataset_id)
    seeds = (derive_seed(seed, number) for number in range(episodes))
    buffers = [buffer for each in seeds for buffer in _played(agent, env, each)]
    described = {"algorithm_name": type(agent).__name__, "eval_env": spec}
    described["description"] = f"Episodes of {type(agent).__name__} on {spec.id}."
    stored = gym.Env[Any, Any]()  # given a spec, Minari would open the environment again
    stored.spec = spec
    stored.observation_space = _storable_space(env.observation_space)
    stored.action_space = _storable_space(env.action_space)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"`\w+` is set to None")
        return minari.create_dataset_from_buffers(
            dataset_id, buffers, stored, **described | metadata
        )


def _played(agent: Agent, env: gym.Env[Any, Any], seed: int) -> Iterator[Any]:
    """The episode, without a step that a content filter refused, since that has no reward."""
    from minari.data_collector import EpisodeBuffer

    first, info = env.reset(seed=seed)
    taken = steps(agent, env, first, info)
    if not (scored := [step for step in taken if not step.info.get("filtered")]):
        return
    observations = [first, *(step.observation for step in scored)]
    infos = [info, *(step.info for step in scored)]
    yield EpisodeBuffer(
        seed=seed,
        observations=(
            {key: [each[key] for each in observations] for key in first}
            if isinstance(first, dict)
            else observations
        ),
        actions=[step.action for step in scored],
        rewards=[step.reward for step in scored],
        terminations=[step.terminated for step in scored],
        truncations=[False] * (len(scored) - 1) + [not scored[-1].terminated],
        infos={key: np.array([each[key] for each in infos]) for key in _INFOS if key in info},
    )


def _storable_spec(env: gym.Env[Any, Any]) -> Any:
    """Paths are made absolute, so that the environment is found from any folder."""
    remedy = "Give what gym.make returns, with names and paths as its arguments and no objects."
    if env.spec is None:
        raise ConfigError(f"Minari could not make this environment again. {remedy}")
    spec = replace(env.spec, kwargs={name: _found(v) for name, v in env.spec.kwargs.items()})
    try:
        spec.to_json()
    except (TypeError, ValueError) as error:
        raise ConfigError(f"Minari cannot store this environment: {error}. {remedy}") from error
    return spec


def _found(value: Any) -> Any:
    # Path would raise for a name that is too long to be one.
    if isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.exists(value)):  # noqa: PTH110
        return str(Path(value).expanduser().resolve())
    return value


def _storable_space(space: gym.Space[Any]) -> gym.Space[Any]:
    """Minari knows only Gymnasium's own text space, and stores any string in it."""
    if isinstance(space, gym.spaces.Dict):
        return gym.spaces.Dict({key: _storable_space(each) for key, each in space.items()})
    if isinstance(space, UnicodeText):
        return gym.spaces.Text(MAX_SOURCE_CHARACTERS, min_length=0)
    return space


def _require_free(dataset_id: str) -> None:
    """Before any episode is paid for."""
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path

    try:
        parse_dataset_id(dataset_id)
    except (TypeError, ValueError) as error:
        raise ConfigError(
            f'{dataset_id!r} is not a Minari id. Give one such as "geo/edits/swap-v0".'
        ) from error
    if get_dataset_path(dataset_id).exists():
        raise ConfigError(
            f"The Minari data set {dataset_id} exists. Raise its version, or remove it with "
            f"`minari delete {dataset_id}`."
        )
