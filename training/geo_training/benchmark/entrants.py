"""Who competes: the agents, variants and sweeps of a config, checked before any work."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from geo_agents.agent import BASELINES
from geo_agents.rewriters import SFT_STYLES
from geo_env import ConfigError, Strategy, load_recording, seed_strategies
from geo_env.hashing import fingerprint
from geo_env.models.settings import is_server_url
from geo_env.plugins import find_factory, is_factory_name
from geo_env.strategies import load_pool
from geo_training.benchmark.config import AgentOptions, BenchmarkConfig, merged
from geo_training.benchmark.results import CONTROLS, NOOP
from geo_training.config import PolicyConfig, RunConfig, apply_override, unread_by
from geo_training.differences import decisive

SFT_AGENTS = {f"{style}_sft": style for style in SFT_STYLES}
_NEED_A_REWRITER = ("racing", "agenticgeo", "autogeo", *SFT_AGENTS)
_SEEDS = tuple(strategy.name for strategy in seed_strategies())
_GROUPS = {
    "nothing": (NOOP,),
    "seeds": _SEEDS,
    "sft": tuple(SFT_AGENTS),
    "paper": (NOOP, *_SEEDS, "autogeo", *SFT_AGENTS),
    "bandits": ("linucb", "thompson"),
    "sb3": ("ppo", "maskable_ppo", "a2c", "dqn"),
}


@dataclass(frozen=True)
class Entrant:
    name: str
    agent: str
    config: BenchmarkConfig
    sweep: tuple[str, float] | None = None

    @property
    def folder_name(self) -> str:
        """It changes with the settings, so that no result is taken for another's."""
        options = {k: v for k, v in decisive(self.config).items() if k in AgentOptions.model_fields}
        readable = re.sub(r"[^A-Za-z0-9_]+", "-", self.name)[:60]
        return f"{readable}-{fingerprint(self.name, self.agent, options)[:8]}"

    @property
    def pool(self) -> Sequence[Strategy]:
        config = self.config
        if (
            not config.strategies
            and config.recording
            and {config.env, config.learns_in} != {"live"}
        ):
            return load_recording(config.recording).pool[: config.pool_size]
        return load_pool(config.strategies or "seeds", config.pool_size)

    def policy_config(self, seed: int) -> PolicyConfig:
        config, agent = self.config, "nothing" if self.agent == NOOP else self.agent
        live = config.learns_in == "live"
        values = self._training_values(PolicyConfig, seed) | {
            "agent": agent,
            "env": config.learns_in,
            "report_env": config.env,
            "max_rewrites": config.steps,
            "stop": config.stop or "positive",
            "budget": config.budget if live else None,
        }
        if agent == "best_fixed" and live:
            affordable = config.budget and max(1, config.budget // (1 + len(self.pool)))
            values["agent_settings"] = {"tasks": affordable} | config.agent_settings
        return PolicyConfig.parse(values, f"settings for {self.name}")

    def run_config(self, seed: int) -> RunConfig:
        """Without the settings that only planning reads, so that entrants can share a run."""
        values = self._training_values(RunConfig, seed)
        del values["max_rewrites"], values["stop"]
        racing = {"agent": "racing", "validation_tasks": 0}
        values |= racing if self.agent == "racing" else {"agent": "agenticgeo"}
        values["recording"] = self.config.recording if self.config.align_on_recording else None
        return RunConfig.parse(values, f"settings for {self.name}")

    def _training_values(self, kind: type[RunConfig | PolicyConfig], seed: int) -> dict[str, Any]:
        fidelity = self.config.enforced_fidelity
        return self.config.shared_with(kind) | {"seed": seed, "fidelity": fidelity}


def entrants(config: BenchmarkConfig) -> list[Entrant]:
    """Doing nothing always takes part, since the others are tested against it."""
    listed = (member for name in config.agents for member in _GROUPS.get(name, (name,)))
    found = [_entrant(config, name, {"agent": name}) for name in dict.fromkeys([NOOP, *listed])]
    variants = [_entrant(config, n, v) for n, v in config.variants.items() if v is not None]
    # A variant replaces the listed agent of its name.
    by_name = {entrant.name: entrant for entrant in [*found, *variants, *_swept(config)]}
    for entrant in by_name.values():
        _check(entrant)
    return list(by_name.values())


def _swept(config: BenchmarkConfig) -> Iterator[Entrant]:
    for key, values in config.sweeps.items():
        for value in values or ():
            changes: dict[str, Any] = {"agent": config.sweep_agent}
            apply_override(
                changes, f"{key}={value:f}" if isinstance(value, float) else f"{key}={value}"
            )
            yield _entrant(config, f"{key}={value}", changes, (key, value))


def _entrant(
    config: BenchmarkConfig,
    name: str,
    variant: Mapping[str, Any],
    sweep: tuple[str, float] | None = None,
) -> Entrant:
    changes = dict(variant)
    agent = str(changes.pop("agent", name))
    if name in CONTROLS or (name == NOOP and agent != NOOP):
        raise ConfigError(f"{name!r} is the name of a control. Choose another.")
    if others := changes.keys() - AgentOptions.model_fields.keys():
        raise ConfigError(
            f"The variant {name!r} cannot set {', '.join(sorted(others))}. It takes agent, "
            f"{', '.join(AgentOptions.model_fields)}."
        )
    if unread := unread_by(agent, changes):
        raise ConfigError(
            f"The agent {agent} does not read {unread}, which {name!r} sets. Name the agent that "
            "does, or leave it out."
        )
    if agent == "released":
        if not config.released_archive:
            raise ConfigError(
                "The agent 'released' needs released_archive=<their strategies.json>."
            )
        agent = "agenticgeo"
        changes |= {"planning": "strategies", "strategies": config.released_archive}
    own = BenchmarkConfig.parse(merged(config.model_dump(), changes), f"settings for {name}")
    return Entrant(name, NOOP if agent == "nothing" else agent, own, sweep)


def _check(entrant: Entrant) -> None:
    agent, config = entrant.agent, entrant.config
    strategies = [strategy.name for strategy in entrant.pool]
    if agent in _NEED_A_REWRITER:
        if config.env != "live":
            raise ConfigError(f"{entrant.name} needs real rewrites. Use --env GEO-v0.")
        if agent in SFT_AGENTS and (
            is_server_url(config.sft.model) or is_factory_name(config.sft.model)
        ):
            raise ConfigError(f"{entrant.name} needs the rewriter's weights. Set sft.model.")
        if agent == "autogeo" and is_factory_name((config.autogeo_model or config.rewriter).model):
            raise ConfigError(f"{entrant.name} needs a language model. Set autogeo_model.")
        entrant.run_config(config.seed)
        return
    if is_factory_name(agent):
        find_factory(agent)
    elif agent in BASELINES:
        BASELINES[agent].settings_type.parse(config.agent_settings, f"settings for {entrant.name}")
    elif agent not in (NOOP, "planner", *strategies):
        known = dict.fromkeys(
            [NOOP, *_GROUPS, "planner", *BASELINES, *_NEED_A_REWRITER, "released"]
        )
        raise ConfigError(
            f"Unknown agent {agent!r}. Choose from {', '.join([*known, *strategies])}, or give a "
            "module:Class of your own."
        )
    entrant.policy_config(config.seed)
