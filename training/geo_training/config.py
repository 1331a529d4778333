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
    """The settings that every command shares: tasks, models, and limits on spending."""

    version: Literal[1] = 1
    """The version of the config's format."""
    seed: NonNegativeInt = 0
    """The seed from which all random draws follow."""

    dataset: str = "builtin"
    """The tasks: `builtin`, `builtin-facts`, a file, or the name of a known set on the Hub."""
    withhold: NonNegativeInt = 0
    """A task without facts gives up this many rivals, whose sentences become its facts."""
    train_split: str = "train"
    """The split to train on, as a name or as rows such as `0-499`."""
    test_split: str = "test"
    """The split to report on. One that overlaps the training split is refused. To tune settings,
    use `validation`: the run then trains on the rest of the training split.
    """
    train_tasks: PositiveInt | None = None
    """Only the first so many training tasks are used, apart from `validation_tasks`. If unset, all
    are.
    """
    test_tasks: PositiveInt | None = None
    """Only the first so many test tasks are used. If unset, all are."""

    engine: EngineField = GenerativeSettings()
    """The engine that answers the queries, as a name, a URL or a mapping of its settings. In the
    edit world the default is `calibrated`.
    """
    rewriter: RewriterField = RewriterSettings()
    """The rewriter that applies the strategies, named in the same way. In the edit world it is
    `editor`.
    """
    samples: PositiveInt | None = None
    """The number of answers in one engine call. If unset, it is 5, but 1 on the calibrated engine
    and 32 on the extractive one.
    """
    metric: Metric = "overall"
    """How a share is measured: by the words that cite a source (`word`), by how early they come
    (`pos`), or by both (`overall`).
    """
    uncited: Uncited = "zero"
    """What the sources get of an answer that cites nothing: `zero`, or an even split with
    `uniform`.
    """
    cache: str | Literal[False] | None = None
    """The folder that keeps model calls, or `false` for none. If unset, it is `GEO_CACHE` or else
    the user's cache folder.
    """
    max_paid_calls: PositiveInt | None = None
    """The most requests that the language models may answer, in all stages and attempts together.
    Cached calls do not count. The work stops at this limit, and goes on when you raise it.
    """
    max_paid_tokens: PositiveInt | None = None
    """The same kind of limit, on the prompt and reply tokens of those requests."""
    tasks_per_batch: PositiveInt | None = None
    """The number of tasks whose requests are sent together. If unset, it is 4, times `concurrency`
    on a server or vLLM.
    """

    @property
    def batch_of_tasks(self) -> int:
        """The value of `tasks_per_batch`, with the default filled in."""
        served = [
            part
            for _, part in self
            if isinstance(part, ModelSettings)
            and (is_server_url(part.model) or part.backend == "vllm")
        ]
        # Several rounds of requests, since a server idles while the last of a batch finish.
        return self.tasks_per_batch or 4 * max((part.concurrency for part in served), default=1)


class SimulatorSettings(Settings):
    """The settings of the simulator in a run."""

    critic: str | None = None
    """The critic that predicts the rewards, as a run's or a critic's folder or as `module:factory`.
    If unset, it is the fast critic of the recording.
    """
    pessimism: NonNegativeFloat = 0.0
    """This multiple of the critic's uncertainty is taken from each predicted gain."""


class Groups(AgenticGEOSettings, RacingOptions, AutoGEOOptions, SFTOptions):
    """Agents' settings that can be written without `agent_settings.`, so that a file has all."""


class AgentOptions(Terms, Groups):
    """What may differ between the agents in one world."""

    agent_settings: dict[str, JsonValue] = Field(default_factory=dict)
    """The chosen agent's own settings, as in `agent_settings.ridge=10`. In a benchmark each goes to
    the agents that take it, and one that none takes is refused.
    """
    simulator: SimulatorSettings = SimulatorSettings()
    """The settings of the simulator, for `env=sim`."""


class ExperimentConfig(AgentOptions, WorldConfig):
    """The settings that `geo train` and `geo benchmark` share."""

    env: EnvField = "live"
    """The environment to train in: `live`, `edit`, `sim` or `replay`. Ids such as `GEO-Sim-v0` work
    too.
    """
    report_env: EnvField | None = None
    """The environment of the held-out evaluation. If unset, it is `env`."""
    recording: str | None = "msmarco"
    """The recording whose tasks the replay and the simulator play. With `null`, the simulator plays
    `dataset`. In `geo train`, racing and AgenticGEO have `null` as their default, and on the live
    environment they take the seeds' gains from a recording if you give one.
    """
    encoder: str | None = None
    """The sentence encoder behind the observations. If unset, it is the recording's, or else
    `sentence-transformers/all-MiniLM-L6-v2`.
    """
    fidelity: FidelitySettings | None = None
    """What happens to a rewrite that changes the facts: `report`, `penalise` or `reject`, or a
    mapping of the check's settings. If unset, nothing is checked.
    """
    noise: NonNegativeFloat = 0.0
    """In the edit world, this multiple of the reference model's sampling noise is added to the
    shares during training.
    """
    check_capacity: bool = True
    """Whether models that cannot fit this machine's memory or disks are refused before anything is
    paid for.
    """

    @property
    def plays_packaged_edits(self) -> bool:
        """Whether the edit world's packaged tasks are played, which have no text."""
        return self.env == "edit" and self.dataset == "builtin" and not self.withhold

    @property
    def judged_in(self) -> EnvName:
        """The environment of the held-out evaluation."""
        return self.report_env or self.env

    @property
    def enforced_fidelity(self) -> FidelitySettings | None:
        """The fidelity settings if they penalise or reject, and otherwise `None`."""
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
    """The settings of `geo train`. An agent has defaults of its own for a few of them."""

    agent: str = "racing"
    """The agent to train: a built-in agent's name, a strategy's name, or `module:Class`. A file
    that names none, but has settings that only AgenticGEO reads, trains `agenticgeo`.
    """
    report_engine: EngineField | None = None
    """The engine of the held-out evaluation. If unset, it is `engine`."""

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
    """The settings of `geo record`."""

    train_tasks: NonNegativeInt | None = None
    """The first so many training tasks are recorded, or all if unset. 0 leaves the split out."""
    test_tasks: NonNegativeInt | None = None
    """The first so many test tasks are recorded, or all if unset. 0 leaves the split out."""
    strategies: str = "seeds"
    """The pool of strategies, each of which is applied once to each task: `seeds`, `edits`, a run
    folder or an archive file.
    """
    pool_size: PositiveInt | None = None
    """Only the first so many strategies of the pool are recorded."""
    encoder: str = DEFAULT_ENCODER
    """The sentence encoder that makes the stored features."""
    baselines: PositiveInt = 4
    """The number of engine calls on each untouched document."""
    chains: NonNegativeInt = 2
    """The number of random chains of three rewrites on each task. Each also holds a chain of two.
    """
    texts: bool = False
    """Whether the file keeps the queries, sources and rewrites, besides their scores."""


class CalibrateConfig(WorldConfig):
    """The settings of `geo calibrate`."""

    edits: NonNegativeInt = 5
    """When the command asks an engine, it shows this many edited pages of each training task
    besides the untouched one.
    """
    held_out: float = Field(default=0.2, gt=0, le=0.8)
    """The fraction of the queries that is kept out of the fit to test it, up to 0.8."""


class OptimizeConfig(WorldConfig):
    """The settings of `geo audit` and `geo optimize`."""

    engine: EngineField = CalibratedSettings(model="calibrated")
    """The engine that measures the page, as `--engine` sets it. With a calibrated one, all gains
    are predictions. Any other is called, and its gains come with intervals.
    """
    house_rules: tuple[Phrase, ...] = ()
    """Rules that every rewording must obey, such as "Use British spelling". `--rule` gives one."""
    max_rewrites: PositiveInt = 3
    """The most rewrites of one passage that are accepted."""
    max_attempts: PositiveInt = 6
    """The most rewrites of one passage that are tried."""
    stop: StopRuleName | None = None
    """The planner's stop rule, as for `geo train`. If unset, it is the run's own. The built-in run
    accepts one rewrite at most, and `fixed` goes on to `max_rewrites`.
    """
    calls: int = Field(default=10, ge=2)
    """The number of calls of a real engine for each query and text. It is rounded up, so that the
    page stands in each place among the rivals equally often.
    """
    fidelity: FidelitySettings | None = None
    """The settings of the fidelity check, apart from `action`. A rewrite that fails the check is
    dropped.
    """
    keep_unfaithful: bool = False
    """Whether to accept rewrites that fail the fidelity check. The report lists their problems."""


Config = TypeVar("Config", bound=WorldConfig)


def load_config(source: str = "default", overrides: Sequence[str] = ()) -> RunConfig:
    """Read a preset or YAML file of `geo train`, and apply `key=value` overrides.

    A file may hold settings for several agents, but an override must be for the one that runs.
    """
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
