"""Rules of thumb for GEO-Edit-v0, which look only at relevance."""

from collections.abc import Mapping
from typing import Any

from geo_agents.baselines.base import Baseline
from geo_agents.interface import AnyEnv, action_of
from geo_env import ConfigError, edit_strategy
from geo_env.settings import Settings

_ADD, _DROP = edit_strategy("add", "relevant"), edit_strategy("drop", "irrelevant")


class MostRelevant(Baseline[Settings]):
    """An agent that adds the most relevant fact that fits, for as long as one does."""

    kind, settings_type = "most_relevant", Settings
    envs, reads = ("edit",), "none"

    def _prepare(self, env: AnyEnv) -> None:
        if not self.layout.fact_slots:
            raise ConfigError(f"{self.kind} chooses among edits. Use GEO-Edit-v0.")

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        return action_of(_ADD, info)


class Swap(MostRelevant):
    """An agent that drops the least relevant sentence, and then plays as `MostRelevant`.

    It drops nothing from a page that has only one sentence.
    """

    kind = "swap"

    def _choose(self, observation: Any, info: Mapping[str, Any]) -> int:
        drop = 0 if info["applied"] else action_of(_DROP, info)
        return drop or super()._choose(observation, info)
