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
    """A further held-out test of a benchmark. What is left out is as in the benchmark itself."""

    dataset: str | None = None
    """The tasks of this arena. If unset, they come from the benchmark's dataset."""
    split: str | None = None
    """The split that is played. If unset, it is `test_split`, or `all` of another dataset."""
    tasks: PositiveInt | None = None
    """Only the first so many tasks are played."""
    engine: EngineField | None = None
    """The engine that judges the agents' texts. If unset, it is the benchmark's."""
    samples: PositiveInt | None = None
    """The number of answers in one call of that engine."""
    competition: NonNegativeInt = 0
    """The number of rivals that each apply a random seed strategy to their own source."""
    leading: PositiveInt | None = None
    """Only this many agents take part, namely those that gained most in the main arena."""


class BenchmarkConfig(ExperimentConfig):
    """The settings of `geo benchmark`."""

    train_env: EnvField | None = None
    """The environment for the agents that learn by playing episodes, if it is not `env`. The other
    agents stay in `env`.
    """
    align_on_recording: bool = False
    """Whether racing and AgenticGEO take the seeds' first gains from `recording` instead of
    measuring them live. These still count as engine calls.
    """
    seeds: PositiveInt = 1
    """The number of independent runs of each agent. Their seeds count up from `seed`."""
    fidelity: FidelitySettings | None = FidelitySettings()
    """The settings of the fidelity check. By default it only reports, and is made once on each
    agent's last text. `null` skips the check, and the faithful gain with it.
    """

    agents: Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)] = (NOOP,)
    """The agents to compare, as a list or with commas between them. `noop`, which does nothing,
    always takes part.
    """
    reference: str = NOOP
    """The entrant that all others are tested against, besides `noop` and the leader."""
    released_archive: str | None = None
    """The path of the `strategies.json` that AgenticGEO's authors released. The agent `released`
    needs it.
    """
    variants: dict[str, dict[str, JsonValue] | None] = Field(default_factory=dict)
    """More entrants by name, each with an agent and settings of its own, as in `{short: {agent:
    agenticgeo, max_rewrites: 1}}`. Tasks, seeds and models cannot differ. `null` removes a preset's
    variant.
    """
    sweeps: dict[str, list[int | float] | None] = Field(default_factory=dict)
    """Settings with a list of values, each of which makes an entrant, as in `{archive.capacity: [5,
    25]}`. A swept capacity is also the planner's pool size, and a sweep of `max_rewrites` replaces
    `stop=marginal` by `fixed`. `null` removes a preset's sweep.
    """
    sweep_agent: str = "agenticgeo"
    """The agent that the sweeps run."""
    arenas: dict[str, Arena | None] = Field(default_factory=dict)
    """More held-out tests by name, beside the main one on the dataset's test split. `null` removes
    a preset's arena.
    """

    jobs: PositiveInt | None = None
    """The number of pieces that run at once. A piece is one entrant with one seed in one arena.
    Each worker loads its own copy of any local model. If unset, it is 1, or with `ray` as many as
    the cluster holds.
    """
    ray: str | None = None
    """The `host:port` of a running Ray cluster, or `auto`. Each piece asks it for one CPU."""
    gpus_per_job: NonNegativeFloat = 0
    """The number of GPUs that each piece asks Ray for, such as 1 or 0.5."""

    @property
    def learns_in(self) -> EnvName:
        """The environment in which the agents that play episodes are trained."""
        return self.train_env or self.env

    @property
    def steps(self) -> int:
        """The most steps in an episode, with the default filled in."""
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
