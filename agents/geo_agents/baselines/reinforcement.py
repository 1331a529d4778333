"""Stable-Baselines3's algorithms as agents."""

import inspect
import io
import math
import pkgutil
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from gymnasium.vector import VectorEnv

from geo_agents.baselines.base import Baseline
from geo_agents.interface import keeps_shape, strategy_env
from geo_env import ConfigError, StorageError
from geo_env.plugins import OpenSettings
from geo_env.storage import write_file

_FILE = "policy.zip"
_SLOTS = "geo_agents.baselines.slot_policies"


class _Late:
    """A class attribute that is imported when it is first used, since SB3 loads torch."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: object) -> Any:
        return pkgutil.resolve_name(self._name)


class _SB3Agent(Baseline[OpenSettings]):
    """`model` is SB3's own, made by the first `learn` with rollouts that suit its length.

    Its settings are any arguments of the algorithm's class.
    """

    settings_type = OpenSettings
    algorithm: ClassVar[Any]
    slot_policy: ClassVar[Any] = _Late(f"{_SLOTS}:SlotPolicy")
    model: Any = None

    def learn(self, envs: VectorEnv[Any, Any, Any], episodes: int) -> None:
        """Train on a vector environment for so many episodes."""
        from geo_agents.sb3 import SB3VecEnv

        single, adapted = strategy_env(envs), SB3VecEnv(envs)
        self.layout.require(single.layout, f"This {self.kind} agent")
        most_steps = (episodes + envs.num_envs) * single.settings.max_rewrites
        if self.model is None:
            # Gains are not discounted, and so small a network is fastest on a CPU.
            arguments: dict[str, Any] = {"gamma": 1.0, "device": "cpu", "seed": self._seed}
            arguments |= self._defaults(episodes, envs.num_envs) | self.settings.model_dump()
            if facts := self.layout.fact_slots * keeps_shape(envs):
                shape = {"fact_slots": facts} | arguments.get("policy_kwargs", {})
                arguments["policy_kwargs"] = shape
            try:
                policy = self.slot_policy if facts else "MlpPolicy"
                self.model = self.algorithm(policy, adapted, **arguments)
            except (TypeError, ValueError, AssertionError) as error:
                raise ConfigError(
                    f"Wrong settings for {self.kind}: {error}. See SB3's manual for its arguments."
                ) from error
        elif envs.num_envs != self.model.n_envs:
            raise ConfigError(f"This agent learned with num_envs={self.model.n_envs}. Use as many.")
        else:
            self.model.set_env(adapted)
        self.model.learn(most_steps, callback=lambda *_: adapted.episodes_ended < episodes)

    @classmethod
    def takes(cls, setting: str) -> bool:
        return setting in inspect.signature(cls.algorithm).parameters.keys() - {"policy", "env"}

    @abstractmethod
    def _defaults(self, episodes: int, envs: int) -> dict[str, Any]: ...

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        return int(self._trained().predict(observation, deterministic=True)[0])

    def _trained(self) -> Any:
        if self.model is None:
            raise ConfigError(f"This {self.kind} agent is untrained. Call geo_agents.train first.")
        return self.model

    def _save_learned(self, folder: Path) -> None:
        self._trained().save(content := io.BytesIO())
        write_file(folder / _FILE, content.getvalue())

    def _restore_learned(self, folder: Path, learned: Any, device: str) -> None:
        try:
            self.model = self.algorithm.load(folder / _FILE, device=device.replace("auto", "cpu"))
        except Exception as error:  # SB3 and torch raise almost anything, AssertionError for one
            raise StorageError(
                f"Cannot read {folder / _FILE}: {error}. Restore it from a copy."
            ) from error


class PPO(_SB3Agent):
    """Stable-Baselines3's PPO, without discounting. It takes any argument of that class."""

    kind = "ppo"
    algorithm: ClassVar[Any] = _Late("stable_baselines3:PPO")

    def _defaults(self, episodes: int, envs: int) -> dict[str, Any]:
        # SB3's 2,048 steps of each environment would leave a short run without an update.
        steps = max(2, math.ceil(min(512, episodes / 8) / envs))
        batches = next(n for n in (4, 2, 1) if steps * envs % n == 0 and steps * envs >= 2 * n)
        size = steps * envs // batches
        return {"n_steps": steps, "batch_size": size, "n_epochs": 4, "learning_rate": 1e-3}


class MaskablePPO(PPO):
    """sb3-contrib's PPO, which takes only allowed actions. It takes that class's arguments."""

    kind, algorithm = "maskable_ppo", _Late("sb3_contrib:MaskablePPO")
    slot_policy = _Late(f"{_SLOTS}:MaskableSlotPolicy")

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        masks = info["action_mask"]
        return int(self._trained().predict(observation, deterministic=True, action_masks=masks)[0])


class A2C(_SB3Agent):
    """Stable-Baselines3's A2C, without discounting. It takes any argument of that class."""

    kind, algorithm = "a2c", _Late("stable_baselines3:A2C")

    def _defaults(self, episodes: int, envs: int) -> dict[str, Any]:
        return {"normalize_advantage": True}  # gains are too small for its learning rate


class DQN(_SB3Agent):
    """Stable-Baselines3's DQN, without discounting. It takes any argument of that class."""

    kind, algorithm = "dqn", _Late("stable_baselines3:DQN")
    slot_policy = _Late(f"{_SLOTS}:SlotQPolicy")

    def _defaults(self, episodes: int, envs: int) -> dict[str, Any]:
        return {
            # SB3's million steps would take 6 GB.
            "buffer_size": max(envs, min(50_000, 3 * episodes)),
            "learning_starts": min(1000, episodes // 10),
            "learning_rate": 1e-3,
            "batch_size": 64,
            "train_freq": 1,
            "target_update_interval": max(envs, min(1000, episodes // 10)),
        }
