"""The settings of a run: a world, and an agent with its settings."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from geo_agents.agenticgeo.method import AgenticGEOSettings
from geo_agents.interface import EnvName
from geo_agents.method import Method, Terms
from geo_agents.racing.method import RacingOptions
from geo_agents.registry import AGENTS, find
from geo_agents.rewriters.methods import AutoGEOOptions, SFTOptions
from geo_agents.search.planner import StopRuleName
from geo_env import ConfigError
from geo_env.engines import CalibratedSettings, EngineSettings, GenerativeSettings, engine_settings
from geo_env.fidelity import FidelitySettings
from geo_env.models.encoders import DEFAULT_ENCODER
from geo_env.models.settings import ModelSettings, is_server_url
from geo_env.rewriting import EditorSettings, RewriterSettings, rewriter_settings
from geo_env.rewriting.rewriter import RewriterField
from geo_env.scoring import Metric, Uncited
from geo_env.settings import Settings
from geo_env.strategies.genotype import Phrase
from geo_training.config_files import among, changed, merged, read_file

log = logging.getLogger(__name__)

EngineField = Annotated[EngineSettings, BeforeValidator(engine_settings)]
ENV_IDS = {"live": "GEO-v0", "sim": "GEO-Sim-v0", "replay": "GEO-Replay-v0", "edit": "GEO-Edit-v0"}
_ENV_NAMES = {identifier: name for name, identifier in ENV_IDS.items()}
_EDITS = ("edit", ENV_IDS["edit"])
EnvField = Annotated[EnvName, BeforeValidator(lambda name: _ENV_NAMES.get(str(name), name))]

_LIVE_ONLY = {"engine", "report_engine", "rewriter", "uncited", "fidelity", "budget"}
_LIVE_ONLY |= {"max_paid_calls", "max_paid_tokens", "comparator_tasks"}


class WorldConfig(Settings):
    """What every command shares: the tasks, the models, and the limits on paying them."""

    version: Literal[1] = 1
    seed: NonNegativeInt = 0

    dataset: str = "builtin"
    # Rivals that a task without facts gives up, and whose sentences are then its facts.
    withhold: NonNegativeInt = 0
    train_split: str = "train"
    test_split: str = "test"
    # Use only the first so many, validation aside. None takes all.
    train_tasks: PositiveInt | None = None
    test_tasks: PositiveInt | None = None

    engine: EngineField = GenerativeSettings()
    rewriter: RewriterField = RewriterSettings()
    # Answers in an engine call. None is the engine's own default.
    samples: PositiveInt | None = None
    metric: Metric = "overall"
    uncited: Uncited = "zero"
    cache: str | Literal[False] | None = None
    # Limits on all that language models are paid for. The run pauses at them, and can go on.
    max_paid_calls: PositiveInt | None = None
    max_paid_tokens: PositiveInt | None = None
    # Tasks whose requests are sent together. None is 4, times a server's concurrency.
    tasks_per_batch: PositiveInt | None = None

    @property
    def batch_of_tasks(self) -> int:
        served = [
            part
            for _, part in self
            if isinstance(part, ModelSettings)
            and (is_server_url(part.model) or part.backend == "vllm")
        ]
        # Several rounds of requests, since a server idles while the last of a batch finish.
        return self.tasks_per_batch or 4 * max((part.concurrency for part in served), default=1)


class SimulatorSettings(Settings):
    # A folder or module:factory. None is the fast critic of the recording.
    critic: str | None = None
    pessimism: NonNegativeFloat = 0.0


class Groups(AgenticGEOSettings, RacingOptions, AutoGEOOptions, SFTOptions):
    """Agents' settings that can be written without `agent_settings.`, so that a file has all."""


class AgentOptions(Terms, Groups):
    """What may differ between the agents in one world."""

    agent_settings: dict[str, JsonValue] = Field(default_factory=dict)
    simulator: SimulatorSettings = SimulatorSettings()


class ExperimentConfig(AgentOptions, WorldConfig):
    """What `geo train` and `geo benchmark` share."""

    env: EnvField = "live"
    # The environment of the held-out evaluation, if not the one trained on.
    report_env: EnvField | None = None
    # Whose tasks the replay and the simulator play. With None, the simulator plays the dataset.
    recording: str | None = "msmarco"
    # None is the recording's, or else the usual one.
    encoder: str | None = None
    fidelity: FidelitySettings | None = None
    # On GEO-Edit-v0, a multiple of the reference model's sampling noise while training.
    noise: NonNegativeFloat = 0.0

    @property
    def plays_packaged_edits(self) -> bool:
        return self.env == "edit" and self.dataset == "builtin" and not self.withhold

    @property
    def judged_in(self) -> EnvName:
        return self.report_env or self.env

    @property
    def enforced_fidelity(self) -> FidelitySettings | None:
        return self.fidelity if self.fidelity and self.fidelity.action != "report" else None

    @model_validator(mode="before")
    @classmethod
    def _tune_the_rewriters_model(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        if values.get("env") in _EDITS:
            values = {"engine": "calibrated", "rewriter": "editor", **values}
        rewriter = rewriter_settings(values.get("rewriter", {}))
        weights = getattr(rewriter, "served_model", None) or rewriter.model
        return merged({"sft": {"model": weights}}, values)


class RunConfig(ExperimentConfig):
    """`geo train`. An agent has defaults of its own for a few of these."""

    agent: str = "racing"
    # The engine of the held-out evaluation, if not the one trained on.
    report_engine: EngineField | None = None

    @property
    def steps(self) -> int:
        return self.max_rewrites or (1 if self.env == "replay" else 3)

    @property
    def episode_count(self) -> int:
        if self.env == "edit" and self.budget:  # the budget then ends the training
            return self.episodes or max(1, self.budget // 2)
        return self.episodes or (100 if self.env == "live" else 20_000)

    @property
    def envs_at_once(self) -> int:
        usual = min(self.batch_of_tasks, self.episode_count // 8) if self.env == "live" else 16
        return self.num_envs or max(1, usual)

    @property
    def evaluation_count(self) -> int:
        return (
            10 * (not self.asks_an_engine(self.judged_in))
            if self.evaluations is None
            else self.evaluations
        )

    @property
    def labels_are_recorded(self) -> bool:
        return self.env == "live" and self.recording is not None and find(self.agent).labels

    def asks_an_engine(self, env: EnvName) -> bool:
        """Whether its shares may be paid for, and are not looked up."""
        engines = (self.engine, self.report_engine or self.engine)
        calibrated = all(isinstance(engine, CalibratedSettings) for engine in engines)
        return env == "live" or (env == "edit" and not calibrated)

    def plays_recording(self, env: EnvName) -> bool:
        return env == "replay" or (env == "sim" and self.recording is not None)

    def method(self) -> Method[Any]:
        kind = find(self.agent)
        groups = Groups.model_fields.keys() & kind.settings_type.model_fields.keys()
        own = merged({name: getattr(self, name) for name in groups}, self.agent_settings)
        return kind(self.agent, self, own)

    def unread(self) -> set[str]:
        """The settings that have no effect on this run."""
        kind, envs = find(self.agent), {self.env, self.judged_in}
        names = {*kind.unread, *Groups.model_fields.keys() - set(kind.settings_type.model_fields)}
        if "edit" in envs:
            names |= {"recording", "encoder", "fidelity"}
        elif "live" not in envs:
            names |= _LIVE_ONLY | ({"samples"} if envs == {"sim"} else set())
        if envs == {"live"} and not (kind.labels or kind.knows):
            names.add("recording")
        if "edit" not in envs:
            names.add("noise")
        if "sim" not in envs:
            names.add("simulator.pessimism" if "sim" in kind.knows else "simulator")
        return names

    @model_validator(mode="before")
    @classmethod
    def _fill_in_the_agents_defaults(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        only_the_papers = AgenticGEOSettings.model_fields.keys() - RacingOptions.model_fields.keys()
        agent = values.get("agent", "agenticgeo" if values.keys() & only_the_papers else "racing")
        env = _ENV_NAMES.get(str(values.get("env")), values.get("env"))
        return {"agent": agent, **find(str(agent)).defaults({**values, "env": env}), **values}

    @model_validator(mode="after")
    def _refuse_what_cannot_hold(self) -> Self:
        kind, envs = find(self.agent), (self.env, self.judged_in)
        for env, allowed in zip(envs, (kind.envs, kind.judged_in), strict=True):
            if env not in allowed:
                others = " or ".join(ENV_IDS[name] for name in allowed)
                raise ValueError(f"{self.agent} cannot run on {ENV_IDS[env]}. Use --env {others}")
        if "edit" in envs and (len(set(envs)) > 1 or not isinstance(self.rewriter, EditorSettings)):
            raise ValueError(
                "GEO-Edit-v0 has actions of its own, and the editor as its rewriter; leave out "
                "rewriter and report_env, or give a report_engine"
            )
        if self.dataset != "builtin" and all(map(self.plays_recording, envs)):
            raise ValueError(
                "the recording's tasks are played, not the dataset's; set recording=null to "
                "simulate the dataset, or dataset=builtin to play the recording"
            )
        if self.enforced_fidelity and "live" not in envs:
            raise ValueError("only a real rewrite has a fidelity; set env=live")
        if self.enforced_fidelity and self.labels_are_recorded:
            raise ValueError(
                "a recording's gains count unfaithful rewrites too; train without the recording, "
                "or set fidelity=report"
            )
        if self.budget and self.env not in ("live", "edit"):
            raise ValueError(
                "a budget is for env=live and env=edit; set episodes, or the agent's rounds"
            )
        if self.simulator != SimulatorSettings() and "simulator" in self.unread():
            raise ValueError("the simulator settings need env=sim")
        return self


PolicyConfig = RunConfig  # its name in the first release


class RecordConfig(WorldConfig):
    """`geo record`."""

    # 0 leaves the split out.
    train_tasks: NonNegativeInt | None = None
    test_tasks: NonNegativeInt | None = None
    strategies: str = "seeds"
    pool_size: PositiveInt | None = None
    encoder: str = DEFAULT_ENCODER
    # Engine calls on each untouched document.
    baselines: PositiveInt = 4
    # Random chains of three rewrites for each task. Each holds a chain of two.
    chains: NonNegativeInt = 2
    # Keep the queries, sources and rewrites in the file.
    texts: bool = False


class CalibrateConfig(WorldConfig):
    """`geo calibrate`."""

    # Where it asks the engine: edited pages of each training task, beside the untouched one.
    edits: NonNegativeInt = 5
    # The part of the queries that only tests the fit.
    held_out: float = Field(default=0.2, gt=0, le=0.8)


class OptimizeConfig(WorldConfig):
    """`geo audit` and `geo optimize`."""

    engine: EngineField = CalibratedSettings(model="calibrated")
    # What every rewording must obey, such as "Use British spelling".
    house_rules: tuple[Phrase, ...] = ()
    # For each passage: rewrites that are accepted, and that are tried.
    max_rewrites: PositiveInt = 3
    max_attempts: PositiveInt = 6
    # None is the run's own rule.
    stop: StopRuleName | None = None
    # Engine calls for each query and text, rounded up to fill the positions evenly.
    calls: int = Field(default=10, ge=2)
    # The check's models and limits. Only keep_unfaithful lets a rewrite that fails it through.
    fidelity: FidelitySettings | None = None
    keep_unfaithful: bool = False


Config = TypeVar("Config", bound=WorldConfig)


def load_config(source: str = "default", overrides: Sequence[str] = ()) -> RunConfig:
    """A file may hold settings for several agents, but a change must be for the one that runs."""
    changes = changed({}, overrides)
    config = read_config(RunConfig, source := preset_for(source, changes), overrides)
    refuse_other_agents_settings(config, changes)
    warn_of_unread(config, source, changes, config.unread())
    config.method()
    return config


def preset_for(source: str, changes: Mapping[str, Any]) -> str:
    """The default preset is for prompts, so edits have their own."""
    if source == "default" and changes.get("env") in _EDITS:
        return "edits"
    return source


def read_config(kind: type[Config], source: str, overrides: Sequence[str]) -> Config:
    """Any preset or file serves any command: what only a run reads is passed over."""
    fields, values = kind.model_fields, read_file(source)
    for name, field in RunConfig.model_fields.items() if kind is not RunConfig else ():
        if name not in fields or (values.get(name) is None and field.default is None):
            values.pop(name, None)
    return kind.parse(changed(values, overrides), "config")


def page_config(config: str | OptimizeConfig, settings: Mapping[str, Any]) -> OptimizeConfig:
    if isinstance(config, str):
        config = read_config(OptimizeConfig, config, ())
    return OptimizeConfig.parse(dict(config) | dict(settings), "settings")


def refuse_other_agents_settings(config: RunConfig, changes: Mapping[str, Any]) -> None:
    foreign = {name for name in config.unread() if name.partition(".")[0] in Groups.model_fields}
    for key in among(changes, foreign):
        group = key.partition(".")[0]
        kinds = {name: find(name) for name in AGENTS}
        reader = next(
            n
            for n, k in kinds.items()
            if group in k.settings_type.model_fields and key not in k.unread
        )
        raise ConfigError(
            f"The agent {config.agent} does not read {key}. Name agent={reader}, or leave it out."
        )


def warn_of_unread(
    config: Settings, source: str, changes: Mapping[str, Any], unread: set[str]
) -> None:
    """Of what the user wrote. The presets are for all agents and environments."""
    written = merged(read_file(source) if Path(source).is_file() else {}, changes)
    usual = type(config).model_construct()
    idle = set()
    for key in among(written, unread):
        group = key.partition(".")[0]
        if group in changes or getattr(config, group, None) != getattr(usual, group, ...):
            idle.add(group if group in unread else key)
    if idle:
        log.warning("Nothing in this run reads %s.", ", ".join(sorted(idle)))
