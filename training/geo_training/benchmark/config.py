"""The settings of a benchmark: an experiment, on top of a training preset."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from geo_agents.interface import EnvName
from geo_env.fidelity import FidelitySettings
from geo_env.settings import Settings
from geo_training.config import AgentOptions, EngineField, EnvField, ExperimentConfig
from geo_training.results.schema import NOOP

# What a variant or a sweep may change. Tasks, seeds and models are the same for all.
VARIABLE = (*AgentOptions.model_fields, "align_on_recording")


def _split_at_commas(names: Any) -> Any:
    return [n.strip() for n in names.split(",") if n.strip()] if isinstance(names, str) else names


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


class BenchmarkConfig(ExperimentConfig):
    # Where the agents that learn from episodes do so, if not in `env`.
    train_env: EnvField | None = None
    # Agents that label the seeds on the live environment take those gains from `recording`.
    align_on_recording: bool = False
    # Independent runs, with the seeds from `seed` up.
    seeds: PositiveInt = 1
    # None skips the check. One that only reports is made once, on an agent's last text.
    fidelity: FidelitySettings | None = FidelitySettings()

    agents: Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)] = (NOOP,)
    # The entrant that all others are tested against, beside doing nothing and the leader.
    reference: str = NOOP
    # The paper's authors' strategies.json, for the agent "released".
    released_archive: str | None = None
    # Further entrants by name: `agent`, and changes to the settings that may vary.
    variants: dict[str, dict[str, JsonValue] | None] = Field(default_factory=dict)
    # For each setting, such as archive.capacity, the values that `sweep_agent` is run with.
    sweeps: dict[str, list[int | float] | None] = Field(default_factory=dict)
    sweep_agent: str = "agenticgeo"
    # Beside the main one, which is the dataset's test split.
    arenas: dict[str, Arena | None] = Field(default_factory=dict)

    # Pieces that are made side by side. None is 1, or with `ray` all that the cluster can hold.
    jobs: PositiveInt | None = None
    # A running Ray cluster: host:port, or "auto".
    ray: str | None = None
    gpus_per_job: NonNegativeFloat = 0

    @property
    def learns_in(self) -> EnvName:
        return self.train_env or self.env

    @property
    def steps(self) -> int:
        return self.max_rewrites or (1 if "replay" in (self.judged_in, self.learns_in) else 3)

    @model_validator(mode="after")
    def _refuse_what_cannot_hold(self) -> Self:
        if self.judged_in != "live" and any(self.arenas.values()):
            raise ValueError("further arenas need real rewrites; use --env GEO-v0")
        if self.ray is not None and not re.fullmatch(r"auto|[\w.:\[\]-]+:\d{1,5}", self.ray):
            raise ValueError("ray is a running cluster's host:port, or auto; without one, set jobs")
        if self.gpus_per_job and not self.ray:
            raise ValueError("only Ray deals out GPUs; set ray, or leave out gpus_per_job")
        if self.gpus_per_job > 1 and self.gpus_per_job % 1:
            raise ValueError("gpus_per_job is a part of one GPU, or a whole number")
        if "main" in self.arenas:
            raise ValueError("the arena 'main' is set by dataset, test_split and engine")
        return self
