"""A user's own agent in a run: making it, storing it without a pickle, and making it again."""

import ast
import inspect
import logging
import random
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, cast

import gymnasium as gym
import numpy as np

from geo_agents.baselines.methods import Policy
from geo_agents.interface import Agent
from geo_agents.training import Training
from geo_env import StorageError, Strategy
from geo_env.plugins import (
    OpenSettings,
    call_factory,
    check_call,
    check_methods,
    find_factory,
    takes,
)
from geo_env.storage import read_arrays, write_arrays

log = logging.getLogger(__name__)

OWN_FILE = "own_agent.npz"
_FORMAT = ("geo-own-agent", 1)
_REMADE = (gym.Env, gym.vector.VectorEnv, gym.Space, Strategy)
_REMEDY = "Give it `save(folder)` and `load(folder)`"


class Own(Policy[OpenSettings]):
    settings_type = OpenSettings
    factory: ClassVar[str]

    @classmethod
    def takes(cls, setting: str) -> bool:
        return takes(find_factory(cls.factory), setting)

    def check(self, pool: Sequence[Strategy], rewriter: str) -> None:
        check_call(self.factory, None, **_arguments(self.factory, 0, self.settings.model_dump()))

    def restore(self, folder: Path, seed: int, pool: Sequence[Strategy], cache: Any) -> None:
        """It may not be storable, and its seed trains it the same way again."""

    def _make(self, training: Training, **settings: Any) -> Any:
        agent = _made(self.factory, training.envs, training.seed, settings)
        if hasattr(agent, "learn") and self.terms.evaluations is None:
            training.evaluations = 0  # it may be unable to act before its loop has ended
        return agent

    def _save(self, training: Training) -> None:
        if hasattr(self.agent, "save"):
            self.agent.save(training.folder)
        restores_itself = hasattr(self.agent, "save") and hasattr(self.agent, "load")
        parts, arrays = _take_apart({} if restores_itself else getattr(self.agent, "__dict__", {}))
        if not (hasattr(self.agent, "update") or hasattr(self.agent, "learn")):
            parts["lost"] = []
        if parts["lost"]:
            log.warning("The agent's %s cannot be stored. %s.", parts["lost"][0], _REMEDY)
        made = {"factory": self.factory, "seed": training.seed, "envs": training.recipe}
        made |= {"settings": self.settings.model_dump(), "restores_itself": restores_itself}
        write_arrays(training.folder / OWN_FILE, *_FORMAT, made | parts, arrays)


def load_own(folder: Path) -> Agent:
    """It imports the module that the folder names."""
    with read_arrays(folder / OWN_FILE, *_FORMAT) as stored:
        saved: dict[str, Any] = stored | {
            "values": {k: ast.literal_eval(v) for k, v in stored["literals"].items()}
        }
    if saved["lost"]:
        raise StorageError(f"{folder} lacks the agent's {saved['lost'][0]}. {_REMEDY}, and train.")
    load = inspect.getattr_static(factory := find_factory(saved["factory"]), "load", None)
    if saved["restores_itself"] and isinstance(load, classmethod | staticmethod):
        return cast(Agent, factory.load(folder))
    made: Any = _made(
        saved["factory"], gym.make_vec(**saved["envs"]), saved["seed"], saved["settings"]
    )
    if saved["restores_itself"]:
        made.load(folder)
    for name, state in saved["generators"].items():
        saved["values"][name] = np.random.Generator(getattr(np.random, state["bit_generator"])())
        saved["values"][name].bit_generator.state = state
    arrays = {key[1:]: saved[key][()] for key in saved if key.startswith(".")}
    getattr(made, "__dict__", {}).update(saved["values"] | arrays)
    return cast(Agent, made)


def _arguments(factory: str, seed: int, settings: Mapping[str, Any]) -> dict[str, Any]:
    return ({"seed": seed} if takes(find_factory(factory), "seed") else {}) | dict(settings)


def _made(factory: str, envs: Any, seed: int, settings: Mapping[str, Any]) -> Any:
    # We cannot hand a generator to code that draws from the spaces' or the global ones.
    for seeding in (envs.action_space.seed, envs.single_action_space.seed, random.seed):
        seeding(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    arguments = _arguments(factory, seed, settings)
    agent = call_factory(factory, "act", envs, settings=arguments, named=False)
    check_methods(agent, "save", *(["learn"] if hasattr(agent, "learn") else ["explore", "update"]))
    return agent


def _take_apart(attributes: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Arrays, generators and literals are kept. The constructor makes environments again."""
    literals, generators, arrays, lost = {}, {}, {}, []
    for name, value in attributes.items():
        first = value[0] if isinstance(value, list | tuple) and value else value
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            arrays[f".{name}"] = value
        elif isinstance(getattr(value, "bit_generator", None), np.random.PCG64):
            generators[name] = value.bit_generator.state
        elif not isinstance(first, _REMADE):
            try:
                with np.printoptions(legacy="1.25"):  # NumPy's numbers as plain ones
                    ast.literal_eval(text := repr(value))
                literals[name] = text
            except (ValueError, SyntaxError):
                lost.append(name)
    return {"literals": literals, "generators": generators, "lost": lost}, arrays
