"""Saving the planner, and loading any saved agent."""

import os
from pathlib import Path

from geo_agents import baselines
from geo_agents.baselines.base import Baseline
from geo_agents.critic import LMCritic
from geo_agents.interface import AGENT_FILE, AGENT_FORMAT, Agent
from geo_agents.planner import STOP_RULES, TabuPlanner
from geo_env import FastCritic, StorageError
from geo_env.settings import Settings
from geo_env.simulation import open_critic
from geo_env.storage import read_versioned, write_versioned

# Racing's archive and critic, trained on MS MARCO for the extractive engine.
BUILT_IN_RUN = Path(__file__).parent / "built_in_run"

BASELINES: dict[str, type[Baseline[Settings]]] = {
    kind.kind: kind for kind in (getattr(baselines, name) for name in baselines.__all__)
}


def save_planner(
    folder: Path, critic: LMCritic | FastCritic, stop: str, pool_fingerprint: str
) -> None:
    critic.save(folder / "critic")
    content = {"kind": "tabu_planner", "stop": stop, "pool": pool_fingerprint}
    write_versioned(folder / AGENT_FILE, *AGENT_FORMAT, content)


def load(folder: str | os.PathLike[str], device: str = "auto") -> Agent:
    """The agent that `geo train`, or its own `save`, put in a folder."""
    folder = Path(folder).expanduser()
    with read_versioned(folder / AGENT_FILE, *AGENT_FORMAT) as saved:
        if saved["kind"] in BASELINES:
            return BASELINES[saved["kind"]].restore(folder, saved, device)
        if saved["kind"] != "tabu_planner":
            raise StorageError(f"{folder} holds a {saved['kind']!r} agent. Upgrade geo-gym.")
        stop, pool = STOP_RULES[saved["stop"]], saved["pool"]
    return TabuPlanner(open_critic(folder / "critic", device), stop, trained_pool=pool)
