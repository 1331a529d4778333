"""The one interface of all agents, and loading a saved one."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from geo_agents.critic import LMCritic
from geo_agents.planner import STOP_RULES, TabuPlanner
from geo_env.storage import read_versioned, write_versioned

_FILE = "agent.json"
_FORMAT = ("geo-agent", 1)


class Agent(Protocol):
    def act(self, observation: Any, info: Mapping[str, Any]) -> int: ...


def save_planner(folder: Path, critic: LMCritic, stop: str, pool_fingerprint: str) -> None:
    critic.save(folder / "critic")
    content = {"kind": "tabu_planner", "stop": stop, "pool": pool_fingerprint}
    write_versioned(folder / _FILE, *_FORMAT, content)


def load(folder: str | os.PathLike[str], device: str = "auto") -> Agent:
    """The agent that `geo train` saved in a run folder."""
    folder = Path(folder).expanduser()
    with read_versioned(folder / _FILE, *_FORMAT) as saved:
        stop, pool = STOP_RULES[saved["stop"]], saved["pool"]
    return TabuPlanner(LMCritic.load(folder / "critic", device), stop, trained_pool=pool)
