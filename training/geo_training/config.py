"""The settings of a run: a preset or a YAML file, with key=value changes on top."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import yaml
from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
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
from geo_env import ConfigError
from geo_env.engines import EngineSettings, GenerativeSettings, engine_settings
from geo_env.fidelity import FidelitySettings
from geo_env.models.encoders import DEFAULT_ENCODER
from geo_env.models.settings import ModelSettings, is_server_url
from geo_env.rewriting import RewriterSettings, rewriter_settings
from geo_env.scoring import Metric, Uncited
from geo_env.settings import Settings

# A wheel carries the presets inside the package; a checkout has them at its top.
_PACKAGED = Path(__file__).parent / "presets"
PRESETS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "configs"

EngineField = Annotated[EngineSettings, BeforeValidator(engine_settings)]
EnvName = Literal["live", "sim", "replay"]
_ENV_IDS = {"GEO-v0": "live", "GEO-Sim-v0": "sim", "GEO-Replay-v0": "replay"}
EnvField = Annotated[EnvName, BeforeValidator(lambda name: _ENV_IDS.get(str(name), name))]

Evolving = Literal["racing", "agenticgeo"]
_ONLY_FOR = {
    "racing": {"racing"},
    "agenticgeo": {"critic", "critic_class", "evolver", "evolution", "archive.pnd_weight"},
}
_OTHER = {"racing": "agenticgeo", "agenticgeo": "racing"}


class WorldConfig(Settings):
    """What every command shares: the tasks, the models, and the limits on paying them."""

    version: Literal[1] = 1
    seed: NonNegativeInt = 0

    dataset: str = "builtin"
    train_split: str = "train"
    test_split: str = "test"
    # Use only the first so many, validation aside. None takes all.
    train_tasks: PositiveInt | None = None
    test_tasks: PositiveInt | None = None

    engine: EngineField = GenerativeSettings()
    rewriter: Annotated[RewriterSettings, BeforeValidator(rewriter_settings)] = RewriterSettings()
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


class RunConfig(WorldConfig):
    """`geo train` for the agents that evolve an archive."""

    agent: Evolving = "racing"
    # Take the seeds' gains on the training tasks from what `geo record` wrote.
    recording: str | None = None
    # The last so many training tasks only measure the critic's NDCG. For racing it is 0.
    validation_tasks: NonNegativeInt = 6
    # The engine of the held-out evaluation, if not the one trained on.
    report_engine: EngineField | None = None
    # Engine calls for labelling and evolution, cached and baseline ones included.
    budget: PositiveInt | None = None
    fidelity: FidelitySettings | None = None

    racing: RacingSettings = RacingSettings()

    # AgenticGEO's critic: LMCritic, or the FastCritic that racing starts from.
    critic_class: Literal["lm", "fast"] = "lm"
    critic: CriticSettings = CriticSettings()
    # None leaves only symbolic mutation and crossover.
    evolver: EvolverSettings | None = EvolverSettings()
    archive: ArchiveSettings = ArchiveSettings()
    evolution: EvolutionSettings = EvolutionSettings()
    # The best seed is probed every so many iterations, to estimate regret.
    regret_every: PositiveInt = 5

    # For racing it is "once".
    stop: StopRuleName = "marginal"
    max_rewrites: PositiveInt = 3

    @property
    def has_lm_critic(self) -> bool:
        return self.agent == "agenticgeo" and self.critic_class == "lm"

    def labelled_among(self, train_tasks: int) -> int:
        """On how many of the training tasks all seeds are labelled."""
        few = self.agent == "racing" and not self.recording
        return min(train_tasks, self.racing.labelled_tasks) if few else train_tasks

    @model_validator(mode="before")
    @classmethod
    def _fill_in_the_agents_defaults(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        implied = "agenticgeo" if values.keys() & _ONLY_FOR["agenticgeo"] else "racing"
        agent = values.get("agent", implied)
        defaults = {"validation_tasks": 0, "stop": "once"} if agent == "racing" else {}
        return {"agent": agent, **defaults, **values}

    @model_validator(mode="after")
    def _refuse_two_kinds_of_gain(self) -> Self:
        if self.recording and self.fidelity and self.fidelity.action != "report":
            raise ValueError(
                "a recording's gains count unfaithful rewrites too; train without the recording, "
                "or set fidelity=report"
            )
        return self


class SimulatorSettings(Settings):
    # A folder or module:factory. None is the fast critic of the recording.
    critic: str | None = None
    pessimism: NonNegativeFloat = 0.0


class PolicyConfig(WorldConfig):
    """`geo train` for any other agent."""

    agent: str
    agent_settings: dict[str, JsonValue] = Field(default_factory=dict)
    env: EnvField = "live"
    # The environment of the held-out evaluation, if not the one trained on.
    report_env: EnvField | None = None
    report_engine: EngineField | None = None
    # None is 100 on the live environment, and 20,000 on the others.
    episodes: PositiveInt | None = None
    # Episodes that advance together. None is 16, or live as tasks_per_batch up to episodes / 8.
    num_envs: PositiveInt | None = None

    # Whose tasks the replay and the simulator play. With None, the simulator plays the dataset.
    recording: str | None = "msmarco"
    simulator: SimulatorSettings = SimulatorSettings()
    # None is the recording's, or else the seeds.
    strategies: str | None = None
    pool_size: PositiveInt | None = None
    # None is 1 on the replay, and 3 on the others.
    max_rewrites: PositiveInt | None = None
    reward: Literal["step", "final"] = "step"
    stop: StopRuleName = "positive"

    # Live only: engine calls for training, the tasks that choose the best fixed strategy, and
    # the episodes between two probes of it.
    budget: PositiveInt | None = None
    comparator_tasks: PositiveInt = 8
    regret_every: PositiveInt = 5
    fidelity: FidelitySettings | None = None

    @property
    def episode_count(self) -> int:
        return self.episodes or (100 if self.env == "live" else 20_000)

    @property
    def envs_at_once(self) -> int:
        usual = min(self.batch_of_tasks, self.episode_count // 8) if self.env == "live" else 16
        return self.num_envs or max(1, usual)

    @model_validator(mode="after")
    def _refuse_settings_without_effect(self) -> Self:
        envs = {self.env, self.report_env or self.env}
        if self.dataset != "builtin" and self.recording and "live" not in envs:
            raise ValueError(
                "the recording's tasks are played, not the dataset's; set recording=null to "
                "simulate the dataset, or dataset=builtin to play the recording"
            )
        if self.fidelity and self.fidelity.action != "report" and "live" not in envs:
            raise ValueError("only a real rewrite has a fidelity; set env=live")
        if self.budget and self.env != "live":
            raise ValueError("a budget is for env=live; set episodes")
        if self.simulator != SimulatorSettings() and "sim" not in envs and self.agent != "planner":
            raise ValueError("the simulator settings need env=sim")
        return self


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


class OptimizeConfig(WorldConfig):
    """`geo optimize`."""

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
    """A file may hold settings for both agents, but a change must be one that has an effect."""
    config = read_config(RunConfig, source, overrides)
    changes: dict[str, Any] = {}
    for override in overrides:
        apply_override(changes, override)
    if unread := unread_by(config.agent, changes):
        raise ConfigError(
            f"The agent {config.agent} does not read {unread}. Add agent={_OTHER[config.agent]}, "
            "or leave it out."
        )
    return config


def unread_by(agent: str, changes: Mapping[str, Any]) -> str | None:
    """A change that only the other of racing and AgenticGEO would read."""
    foreign = _ONLY_FOR[_OTHER[agent]] if agent in _OTHER else set()
    for group, value in changes.items():
        keys = [f"{group}.{name}" for name in value] if isinstance(value, Mapping) else [group]
        for key in keys:
            if {key, group} & foreign:
                return key
    return None


def load_train_config(source: str, overrides: Sequence[str] = ()) -> RunConfig | PolicyConfig:
    values = read_file(source)
    for override in overrides:
        apply_override(values, override)
    if values.get("agent", "racing") not in get_args(Evolving):
        return read_config(PolicyConfig, source, overrides)
    if "env" in values:
        raise ConfigError("An archive evolves on GEO-v0. Remove env, or name an agent: agent=ppo.")
    return load_config(source, overrides)


def read_config(kind: type[Config], source: str, overrides: Sequence[str]) -> Config:
    """Any preset or file serves any command: what only an archive's run reads is passed over."""
    values = read_file(source)
    foreign = RunConfig.model_fields.keys() - kind.model_fields.keys()
    values = {key: value for key, value in values.items() if key not in foreign}
    for override in overrides:
        apply_override(values, override)
    return kind.parse(values, "config")


def read_file(source: str, presets_folder: Path = PRESETS) -> dict[str, Any]:
    """A name in `presets_folder` comes before the same in the common presets."""
    files = [*sorted(PRESETS.glob("*.yaml")), *sorted(presets_folder.glob("*.yaml"))]
    presets = {path.stem: path for path in files}
    path = presets.get(source) or Path(source).expanduser()
    try:
        values = _parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise ConfigError(
            f"Cannot read the config {source!r}: {error.strerror}. Give a YAML file or one of "
            f"the presets {', '.join(presets)}."
        ) from error
    if not isinstance(values, dict | None):
        raise ConfigError(f"{path} must hold lines of `setting: value`.")
    return values or {}


def apply_override(values: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals or not text.strip():
        raise ConfigError(f"Cannot read {override!r}. Write key=value, as in critic.epochs=3.")
    *groups, name = key.strip().split(".")
    if groups[:1] == ["sweeps"]:  # the name of a sweep is itself a dotted key
        groups, name = ["sweeps"], ".".join([*groups[1:], name])
    for group in groups:
        current = values.get(group)
        # `engine: extractive` is short for `engine: {model: extractive}`.
        if not isinstance(current, dict):
            main = "action" if group == "fidelity" else "model"
            current = {} if current is None else {main: current}
        values[group] = values = current
    values[name] = _parse_yaml(text, f"The value of {key}")


class _StrictLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [str(key.value) for key, _ in node.value]
        for name in names:
            if names.count(name) > 1:
                raise yaml.YAMLError(f"{name!r} is set twice; keep one")
        return super().construct_mapping(node, deep)


def _parse_yaml(text: str | bytes, subject: str) -> Any:
    try:
        return yaml.load(text, _StrictLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(f"{subject} is not valid UTF-8 YAML: {error}") from error
