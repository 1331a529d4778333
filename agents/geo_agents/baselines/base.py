"""What the baselines share: settings, a layout that they hold to, and saving."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from geo_agents.baselines.presets import EDIT_PRESETS
from geo_agents.interface import (
    AGENT_FILE,
    AGENT_FORMAT,
    EVERYWHERE,
    AnyEnv,
    EnvName,
    Reads,
    strategy_env,
)
from geo_env import ConfigError
from geo_env.core import Layout
from geo_env.settings import Settings
from geo_env.storage import read_versioned, write_versioned

Options = TypeVar("Options", bound=Settings)


class Baseline(ABC, Generic[Options]):
    """The base of the built-in agents that play episodes.

    `Kind(env, seed=0, **settings)` makes one for any form of an environment with numbered actions.
    """

    kind: ClassVar[str]
    settings_type: type[Options]
    # As in `Method`.
    envs: ClassVar[tuple[EnvName, ...]] = EVERYWHERE
    reads: ClassVar[Reads] = "all"
    # Those that making it took.
    engine_calls = 0

    def __init__(self, env: AnyEnv, *, seed: int = 0, **settings: Any) -> None:
        single = strategy_env(env)
        if single.layout.fact_slots:
            settings = EDIT_PRESETS.get(self.kind, {}) | settings
        self.settings = self.settings_type.parse(settings, f"settings for {self.kind}")
        self.check(self.settings)
        self.layout, self._seed, self._rng = single.layout, seed, np.random.default_rng(seed)
        self._prepare(env)

    @classmethod
    def takes(cls, setting: str) -> bool:
        """Return whether this kind of agent has a setting of that name."""
        return setting in cls.settings_type.model_fields

    @classmethod
    def check(cls, settings: Settings) -> None:
        """Raise `ConfigError` for any setting that this kind of agent does not have."""
        if unknown := sorted(name for name in settings.model_dump() if not cls.takes(name)):
            raise ConfigError(f"{cls.kind} has no setting {unknown[0]!r}. See its manual.")

    def act(self, observation: Any, info: Mapping[str, Any]) -> int:
        """Return the action to take, after checking that the environment's layout fits."""
        self.layout.require(info["layout"], f"This {self.kind} agent")
        return self._choose(observation, info)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the agent to a folder, from which `geo_agents.load` reads it."""
        folder = Path(folder).expanduser()
        content = {
            "kind": self.kind,
            "layout": asdict(self.layout),
            "settings": self.settings.model_dump(mode="json"),
            "seed": self._seed,
            "rng": self._rng.bit_generator.state,
            "learned": self._save_learned(folder),
        }
        write_versioned(folder / AGENT_FILE, *AGENT_FORMAT, content)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], device: str = "auto") -> Self:
        """Read an agent from the folder that `save` wrote."""
        with read_versioned(Path(folder).expanduser() / AGENT_FILE, *AGENT_FORMAT) as saved:
            return cls.restore(Path(folder).expanduser(), saved, device)

    @classmethod
    def restore(cls, folder: Path, saved: Mapping[str, Any], device: str) -> Self:
        """Rebuild an agent from the content of its file, which `geo_agents.load` has read."""
        agent = cls.__new__(cls)
        agent.settings = cls.settings_type.model_validate(saved["settings"])
        agent.layout, agent._seed = Layout(**saved["layout"]), saved["seed"]
        agent._rng = np.random.default_rng()
        agent._rng.bit_generator.state = saved["rng"]
        agent._restore_learned(folder, saved["learned"], device)
        return agent

    @abstractmethod
    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int: ...

    def _prepare(self, env: AnyEnv) -> None:
        return None

    def _save_learned(self, folder: Path) -> Any:
        """Write any files, and return what belongs in the agent's own."""
        return None

    def _restore_learned(self, folder: Path, learned: Any, device: str) -> None:
        return None
