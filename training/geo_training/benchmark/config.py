"""The settings of a benchmark: an experiment, on top of a training preset."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from geo_agents import (
    ArchiveSettings,
    CriticSettings,
    EvolutionSettings,
    EvolverSettings,
    RacingSettings,
)
from geo_agents.planner import StopRuleName
from geo_agents.rewriters import AutoGEOSettings, SFTSettings
from geo_env.fidelity import FidelitySettings
from geo_env.rewriting import RewriterSettings, rewriter_settings
from geo_env.settings import Settings
from geo_training.config import (
    PRESETS,
    EngineField,
    EnvField,
    EnvName,
    RunConfig,
    SimulatorSettings,
    WorldConfig,
    apply_override,
    read_file,
)


def _split_at_commas(names: Any) -> Any:
    return [n.strip() for n in names.split(",") if n.strip()] if isinstance(names, str) else names


Names = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)]


class AgentOptions(Settings):
    """What a variant or a sweep may change. Tasks, seeds and models are the same for all."""

    # None is 1 with the replay, and otherwise 3.
    max_rewrites: PositiveInt | None = None
    # Engine calls for training on the live environment.
    budget: PositiveInt | None = None
    # None is "marginal" for AgenticGEO, "once" for racing, and "positive" for `planner`.
    stop: StopRuleName | None = None

    # As in `geo train` for policies.
    agent_settings: dict[str, JsonValue] = Field(default_factory=dict)
    episodes: PositiveInt | None = None
    num_envs: PositiveInt | None = None
    simulator: SimulatorSettings = SimulatorSettings()
    strategies: str | None = None
    pool_size: PositiveInt | None = None

    # As in `geo train` for racing and AgenticGEO. Racing validates on no task.
    validation_tasks: NonNegativeInt = 6
    racing: RacingSettings = RacingSettings()
    critic_class: Literal["lm", "fast"] = "lm"
    critic: CriticSettings = CriticSettings()
    evolver: EvolverSettings | None = EvolverSettings()
    archive: ArchiveSettings = ArchiveSettings()
    evolution: EvolutionSettings = EvolutionSettings()
    regret_every: PositiveInt = 5
    # Take the seeds' gains on the training tasks from `recording`.
    align_on_recording: bool = False
    # The critic picks from the evolved archive or from `strategies`; or the evolver writes them.
    planning: Literal["archive", "strategies", "evolver"] = "archive"

    autogeo: AutoGEOSettings = AutoGEOSettings()
    # The model that writes its rules. None is the rewriter.
    autogeo_model: Annotated[RewriterSettings, BeforeValidator(rewriter_settings)] | None = None
    sft: SFTSettings = SFTSettings()


class Arena(Settings):
    """Held-out tasks and an engine. What is left out is as in the benchmark itself."""

    dataset: str | None = None
    # None is test_split, or "all" of another dataset.
    split: str | None = None
    tasks: PositiveInt | None = None
    engine: EngineField | None = None
    samples: PositiveInt | None = None
    competition: NonNegativeInt = 0
    # Only so many agents, by their gain in the main arena.
    leading: PositiveInt | None = None


class BenchmarkConfig(AgentOptions, WorldConfig):
    env: EnvField = "live"
    # Where policies learn, if not in `env`.
    train_env: EnvField | None = None
    recording: str | None = "msmarco"
    # Independent runs, with the seeds from `seed` up.
    seeds: PositiveInt = 1
    # None skips the check.
    fidelity: FidelitySettings | None = FidelitySettings()

    agents: Names = ("noop",)
    # The paper's authors' strategies.json, for the agent "released".
    released_archive: str | None = None
    # Further entrants by name: `agent`, and changes to the AgentOptions.
    variants: dict[str, dict[str, JsonValue] | None] = Field(default_factory=dict)
    # For each setting, such as archive.capacity, the values that `sweep_agent` is run with.
    sweeps: dict[str, list[int | float] | None] = Field(default_factory=dict)
    sweep_agent: str = "agenticgeo"
    # Beside the main one, which is the dataset's test split.
    arenas: dict[str, Arena | None] = Field(default_factory=dict)

    @property
    def learns_in(self) -> EnvName:
        return self.train_env or self.env

    @property
    def steps(self) -> int:
        return self.max_rewrites or (1 if "replay" in (self.env, self.learns_in) else 3)

    @property
    def enforced_fidelity(self) -> FidelitySettings | None:
        """The check that agents meet. One that only reports is made once, on their last text."""
        return self.fidelity if self.fidelity and self.fidelity.action != "report" else None

    def shared_with(self, kind: type[Settings]) -> dict[str, Any]:
        return self.model_dump(include=set(kind.model_fields))

    @model_validator(mode="before")
    @classmethod
    def _tune_the_rewriters_model(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        rewriter = rewriter_settings(values.get("rewriter", {}))
        return merged({"sft": {"model": rewriter.served_model or rewriter.model}}, values)

    @model_validator(mode="after")
    def _refuse_what_cannot_hold(self) -> Self:
        if self.max_paid_calls or self.max_paid_tokens:
            raise ValueError("a benchmark cannot pause at a limit on paid calls; set budget")
        if self.env != "live" and any(self.arenas.values()):
            raise ValueError("further arenas need real rewrites; use --env GEO-v0")
        if "main" in self.arenas:
            raise ValueError("the arena 'main' is set by dataset, test_split and engine")
        return self


def load_benchmark_config(
    source: str = "default", overrides: Sequence[str] = ()
) -> BenchmarkConfig:
    """`base` names the preset or file of `geo train` that supplies the other settings."""
    values = read_file(source, PRESETS / "benchmarks")
    bases = [override for override in overrides if override.partition("=")[0].strip() == "base"]
    for override in bases:
        apply_override(values, override)
    if base := values.pop("base", None):
        values = merged(read_file(str(base)), values)
    foreign = RunConfig.model_fields.keys() - BenchmarkConfig.model_fields.keys()
    values = {key: value for key, value in values.items() if key not in foreign}
    for override in overrides:
        if override not in bases:
            apply_override(values, override)
    return BenchmarkConfig.parse(values, "config")


def merged(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(values)
    for key, change in changes.items():
        nested = isinstance(change, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], change) if nested else change
    return result
