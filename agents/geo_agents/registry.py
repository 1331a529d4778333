"""Every agent that `geo train` and `geo benchmark` know by name, and loading a saved one."""

import os
from pathlib import Path
from typing import Any

from geo_agents.baselines.base import Baseline
from geo_agents.baselines.methods import OneStrategy, Policy
from geo_agents.interface import AGENT_FILE, AGENT_FORMAT, Agent
from geo_agents.method import Method
from geo_agents.own import OWN_FILE, Own, load_own
from geo_env import StorageError
from geo_env.plugins import find_factory, is_factory_name
from geo_env.storage import as_path, read_versioned

BUILT_IN_RUN = Path(__file__).parent / "built_in_run"
"""The folder of a finished racing run that ships with the package. `geo optimize` rewords with its
archive and critic.
"""

# An entry names a Method, or the class of an agent that learns by playing episodes.
AGENTS = {
    "racing": "geo_agents.racing.method:RacingMethod",
    "agenticgeo": "geo_agents.agenticgeo.method:AgenticGEO",
    "planner": "geo_agents.baselines.methods:SimulatorsPlanner",
    "nothing": "geo_agents.baselines.fixed:DoNothing",
    "random": "geo_agents.baselines.fixed:RandomAgent",
    "fixed": "geo_agents.baselines.fixed:Fixed",
    "best_fixed": "geo_agents.baselines.methods:BestFixedMethod",
    "best_sequence": "geo_agents.baselines.sequences:BestSequence",
    "most_relevant": "geo_agents.baselines.editing:MostRelevant",
    "swap": "geo_agents.baselines.editing:Swap",
    "greedy": "geo_agents.baselines.methods:GreedyMethod",
    "optimal": "geo_agents.baselines.methods:OptimalMethod",
    "linucb": "geo_agents.baselines.bandits:LinUCB",
    "thompson": "geo_agents.baselines.bandits:LinearThompson",
    "ppo": "geo_agents.baselines.reinforcement:PPO",
    "maskable_ppo": "geo_agents.baselines.reinforcement:MaskablePPO",
    "a2c": "geo_agents.baselines.reinforcement:A2C",
    "dqn": "geo_agents.baselines.reinforcement:DQN",
    "autogeo": "geo_agents.rewriters.methods:AutoGEO",
    "cite_sources_sft": "geo_agents.rewriters.methods:SFT",
    "quotation_addition_sft": "geo_agents.rewriters.methods:SFT",
    "statistics_addition_sft": "geo_agents.rewriters.methods:SFT",
}


def find(name: str) -> type[Method[Any]]:
    """That of an entry, or of a user's "module:Class". Any other name is a strategy's."""
    if not is_factory_name(path := AGENTS.get(name, name)):
        return OneStrategy
    found = find_factory(path)
    if isinstance(found, type) and issubclass(found, Method):
        return found
    if name in AGENTS and isinstance(found, type) and issubclass(found, Baseline):
        return Policy.of(found)
    return type("Own", (Own,), {"factory": path})


def load(folder: str | os.PathLike[str], device: str = "auto") -> Agent:
    """Load the agent that `geo train`, or the agent's own `save`, put in a folder."""
    folder = as_path(folder, "The agent's folder")
    if (folder / OWN_FILE).exists():
        return load_own(folder)
    with read_versioned(folder / AGENT_FILE, *AGENT_FORMAT) as saved:
        name = saved["kind"].removeprefix("tabu_")
        if name not in AGENTS and not is_factory_name(name):
            raise StorageError(f"{folder} holds a {name!r} agent. Upgrade geo-gym.")
        return find(name).load(folder, saved, device)
