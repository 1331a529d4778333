"""Who competes: the agents, variants and sweeps of a config, each as the config of a run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from geo_agents.registry import find
from geo_agents.rewriters import SFT_STYLES
from geo_env import ConfigError, load_recording, seed_strategies
from geo_env.hashing import fingerprint
from geo_env.models.encoders import DEFAULT_ENCODER
from geo_env.rewriting.editor import EditorSettings, seeds_for
from geo_env.surrogate.tables import fits
from geo_training.benchmark.config import VARIABLE, BenchmarkConfig
from geo_training.config import RunConfig, preset_for, refuse_other_agents_settings, warn_of_unread
from geo_training.config_files import PRESETS, changed, merged, read_file
from geo_training.results.schema import CONTROLS, NOOP, row_of
from geo_training.resuming.differences import decisive
from geo_training.world import RunWorld

_SEEDS = tuple(strategy.name for strategy in seed_strategies())
_SFT = tuple(f"{style}_sft" for style in SFT_STYLES)
_GROUPS = {
    "nothing": (NOOP,),
    "sft": _SFT,
    "paper": (NOOP, *_SEEDS, "autogeo", *_SFT),
    "bandits": ("linucb", "thompson"),
    "sb3": ("ppo", "maskable_ppo", "a2c", "dqn"),
}
_BUDGETED = ("live", "edit")


@dataclass(frozen=True)
class Entrant:
    name: str
    agent: str
    config: BenchmarkConfig
    sweep: tuple[str, float] | None = None

    @property
    def folder_name(self) -> str:
        """It changes with the settings, so that no result is taken for another's."""
        options = {key: value for key, value in decisive(self.config).items() if key in VARIABLE}
        readable = re.sub(r"[^A-Za-z0-9_]+", "-", self.name)[:60]
        return f"{readable}-{fingerprint(self.name, row_of(self.agent), options)[:8]}"

    def run_config(self, seed: int) -> RunConfig:
        """What does not concern this agent, or its environment, is left out."""
        config, kind = self.config, find(self.agent)
        env = config.env if "episodes" in kind.unread else config.learns_in
        values = {k: v for k, v in _chosen(config).items() if k in RunConfig.model_fields}
        values |= {"agent": self.agent, "seed": seed, "env": env, "max_rewrites": config.steps}
        values |= {"report_env": None if env == config.judged_in else config.judged_in}
        values |= {"recording": config.recording, "fidelity": config.enforced_fidelity}
        if env == "live" and kind.labels and not config.align_on_recording:
            values["recording"] = None
        idle = {
            "max_paid_calls": True,  # the benchmark keeps these two, for all entrants together
            "max_paid_tokens": True,
            "stop": config.stop is None,
            "validation_tasks": kind.defaults({}).get("validation_tasks") == 0,
            "budget": env not in _BUDGETED,
            "simulator": "sim" not in (env, config.judged_in, *kind.knows),
        }
        values = {key: value for key, value in values.items() if not idle.get(key)}
        return RunConfig.parse(values, f"settings for {self.name}")


def load_benchmark_config(
    source: str = "default", overrides: Sequence[str] = ()
) -> BenchmarkConfig:
    """Read a benchmark's preset or YAML file, and apply `key=value` overrides.

    Its `base` names the preset or file of `geo train` that supplies the other settings.
    """
    changes = changed({}, overrides)
    values = read_file(source := preset_for(source, changes), PRESETS / "benchmarks")
    if base := changes.pop("base", values.pop("base", None)):
        values = merged(read_file(str(base)), values)
    foreign = RunConfig.model_fields.keys() - BenchmarkConfig.model_fields.keys()
    values = changed({k: v for k, v in values.items() if k not in foreign}, overrides)
    values.pop("base", None)
    config = BenchmarkConfig.parse(values, "config")
    warn_of_unread(config, source, changes, _unread(config, _field(config)) | foreign)
    return config


def entrants(config: BenchmarkConfig) -> list[Entrant]:
    """Doing nothing always takes part, and so do the ceilings wherever they are known."""
    found = _field(config)
    for name in ("budget", "simulator"):
        usual = BenchmarkConfig.model_fields[name].default
        if getattr(config, name) != usual and name in _unread(config, found):
            env = "GEO-v0" if name == "budget" else "GEO-Sim-v0"
            raise ConfigError(f"No agent trains on {env}, which {name} is for. Leave it out.")
    for setting in config.agent_settings:
        if not any(setting in entrant.config.agent_settings for entrant in found):
            raise ConfigError(f"No agent takes agent_settings.{setting}. Check its spelling.")
    names = [entrant.name for entrant in found]
    ceilings = _ceilings(found[0].run_config(config.seed), config)
    found += [_entrant(config, name, {}) for name in ceilings if name not in names]
    if row_of(config.reference) not in (names := [entrant.name for entrant in found]):
        raise ConfigError(f"The reference must be one of the entrants: {', '.join(names)}.")
    return _with_one_encoder(config, found)


def _with_one_encoder(config: BenchmarkConfig, field: list[Entrant]) -> list[Entrant]:
    """If any entrant reads the recording, all take its encoder, and no second one is loaded."""
    if config.encoder or not config.recording or config.recording == "msmarco":
        return field
    runs = [entrant.run_config(config.seed) for entrant in field]
    if not any(run.recording and "recording" not in run.unread() for run in runs):
        return field
    if (encoder := load_recording(config.recording).encoder) == DEFAULT_ENCODER:
        return field
    return [replace(e, config=e.config.model_copy(update={"encoder": encoder})) for e in field]


def _ceilings(run: RunConfig, config: BenchmarkConfig) -> tuple[str, ...]:
    if any(map(run.asks_an_engine, (config.judged_in, config.learns_in))):
        return ()
    if isinstance(limits := run.rewriter, EditorSettings) and run.env == "edit":
        listed = fits(limits.fact_slots + limits.sentence_slots, config.steps, ordered=False)
        return ("best_sequence", "greedy", "optimal") if listed else ()
    return ("best_sequence", "optimal") if fits(len(RunWorld(run).pool), config.steps) else ()


def _field(config: BenchmarkConfig) -> list[Entrant]:
    groups = _GROUPS | {"seeds": tuple(seed.name for seed in seeds_for(config.rewriter))}
    listed = (member for name in config.agents for member in groups.get(name, (name,)))
    found = [_entrant(config, name, {}) for name in dict.fromkeys([NOOP, *listed])]
    variants = [_entrant(config, n, v) for n, v in config.variants.items() if v is not None]
    # A variant replaces the listed agent of its name.
    return list(
        {entrant.name: entrant for entrant in [*found, *variants, *_swept(config)]}.values()
    )


def _unread(config: BenchmarkConfig, field: Sequence[Entrant]) -> set[str]:
    runs = [entrant.run_config(config.seed) for entrant in field]
    each = [run.unread() for run in runs]
    unread = {
        k for k in set.union(*each) if all({k, k.partition(".")[0]} & names for names in each)
    }
    return unread | (set() if any(run.env in _BUDGETED for run in runs) else {"budget"})


def _swept(config: BenchmarkConfig) -> Iterator[Entrant]:
    for key, values in config.sweeps.items():
        for value in values or ():
            changes = changed({"agent": config.sweep_agent}, [f"{key}={value!r}"])
            plain = _entrant(config, f"{key}={value}", changes)
            along = plain.run_config(config.seed).method().swept(key, value)
            yield replace(_entrant(config, plain.name, merged(changes, along)), sweep=(key, value))


def _entrant(config: BenchmarkConfig, name: str, variant: Mapping[str, Any]) -> Entrant:
    changes = dict(variant)
    agent = str(changes.pop("agent", name))
    if name in CONTROLS or (name == NOOP and row_of(agent) != NOOP):
        raise ConfigError(f"{name!r} is the name of a control. Choose another.")
    if others := changes.keys() - set(VARIABLE):
        raise ConfigError(
            f"The variant {name!r} cannot set {', '.join(sorted(others))}. It takes agent, "
            f"{', '.join(VARIABLE)}."
        )
    if agent == "released":
        if not config.released_archive:
            raise ConfigError(
                "The agent 'released' needs released_archive=<their strategies.json>."
            )
        agent = "agenticgeo"
        changes |= {"planning": "strategies", "strategies": config.released_archive}
    agent = "nothing" if agent == NOOP else agent
    # The benchmark's agent_settings go to the agents that take them.
    taken = {k: v for k, v in config.agent_settings.items() if find(agent).takes(k)}
    values = merged(_chosen(config) | {"agent_settings": taken}, changes)
    entrant = Entrant(name, agent, BenchmarkConfig.parse(values, f"settings for {name}"))
    refuse_other_agents_settings(entrant.run_config(config.seed), changes)
    return entrant


def _chosen(config: BenchmarkConfig) -> dict[str, Any]:
    """Without the defaults, since an agent may have its own."""
    return {name: value for name, value in config if name in config.model_fields_set}
