"""All that a run knows of an agent: its settings, its training, its loading and its cost."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from pydantic import NonNegativeInt, PositiveInt

from geo_agents.interface import AGENT_FILE, AGENT_FORMAT, EVERYWHERE, Agent, EnvName, Reads
from geo_agents.search.archive import Elite
from geo_agents.search.planner import StopRuleName
from geo_env import Strategy
from geo_env.rewriting import RewriterSettings
from geo_env.settings import Settings
from geo_env.storage import read_versioned

if TYPE_CHECKING:
    from geo_agents.training import Training

Options = TypeVar("Options", bound=Settings)


class Terms(Settings):
    """The settings of a run that belong to no one agent."""

    strategies: str | None = None
    """The pool of strategies: `seeds`, `edits`, a run folder or an archive file. If unset, it is
    the recording's pool, or else the seeds.
    """
    pool_size: PositiveInt | None = None
    """Only the first so many strategies are kept. If unset, all are, or of an archive as many as
    its run used.
    """
    max_rewrites: PositiveInt | None = None
    """The most steps in an episode. If unset, it is 1 on the replay and 3 elsewhere."""
    reward: Literal["step", "final"] = "step"
    """With `step` the agent is paid after every step, and with `final` only at the end."""
    stop: StopRuleName | None = None
    """When a planner stops. With `marginal`, it does so once the best prediction is no higher than
    a step ago, and with `positive` once no strategy is predicted to gain. `once` is like `positive`
    but allows one rewrite at most, and `fixed` uses all rewrites. If unset, it is `once` for
    racing, `marginal` for AgenticGEO and `positive` for `planner`.
    """
    budget: PositiveInt | None = None
    """The number of engine calls for training, on the live environment or in the edit world. Cached
    and baseline calls count too. Training ends when they are spent.
    """
    episodes: PositiveInt | None = None
    """The number of training episodes, for agents that learn by playing. If unset, it is 100 on the
    live environment and 20,000 elsewhere. In the edit world a `budget` takes its place.
    """
    num_envs: PositiveInt | None = None
    """The number of episodes that advance together. If unset, it is 16. On the live environment it
    is then `tasks_per_batch`, but at most an eighth of `episodes`.
    """
    validation_tasks: NonNegativeInt = 6
    """The number of further training tasks that only measure how well the critic ranks strategies
    (NDCG). This default is AgenticGEO's, and for other agents it is 0.
    """
    comparator_tasks: PositiveInt = 8
    """On the live environment, regret is estimated against the strategy that does best on this many
    tasks.
    """
    regret_every: PositiveInt = 5
    """The number of episodes, rounds or iterations between two estimates of regret."""
    evaluations: NonNegativeInt | None = None
    """How many times the held-out gain is measured during training. If unset, it is 10, or 0 where
    that would call an engine. It is then at most 2 with a language-model critic, and 0 for your own
    agent if that has a `learn`.
    """


class Size(NamedTuple):
    """What decides the cost of a run, beside the agent's settings."""

    tasks: int
    strategies: int
    steps: int
    episodes: int
    envs: int
    recorded: bool  # whether a recording has the labels


class Stage(NamedTuple):
    """The most that a part of training takes on the live environment."""

    name: str
    engine_calls: int
    rewrites: int


class Player(NamedTuple):
    """A trained agent, with the strategies and the rewriter that it brings, if any."""

    agent: Agent
    pool: Sequence[Strategy] | None = None
    rewriter: RewriterSettings | None = None
    reads: Reads = "all"
    elites: Sequence[Elite] = ()


class Method(ABC, Generic[Options]):
    """The base class for an agent with its own kind of training, as `geo train` runs it.

    A subclass sets `settings_type`, and implements `train`, `cost` and `load`. Making one must be
    quick, so import torch only in `prepare`, `train` and `load`.
    """

    settings_type: type[Options]
    """The class of the agent's own settings, which users give as `agent_settings`."""
    envs: ClassVar[tuple[EnvName, ...]] = EVERYWHERE
    """The environments in which it can be trained."""
    judged_in: ClassVar[tuple[EnvName, ...]] = EVERYWHERE
    """The environments in which it can be judged."""
    knows: ClassVar[tuple[EnvName, ...]] = ()
    """The environments whose reward it can look up, and on which it is therefore not ranked."""
    labels: ClassVar[bool] = False
    """Whether it begins by measuring the seeds' gains, which a recording can spare it."""
    unread: ClassVar[frozenset[str]] = frozenset({"stop", "validation_tasks"})
    """The names of the run's settings, or of parts of its own, that it does not read."""
    reads: Reads = "all"

    def __init__(self, name: str, terms: Terms, settings: Mapping[str, Any]) -> None:
        self.name, self.terms = name, terms
        self.settings = self.settings_type.parse(settings, f"settings for {name}")

    @classmethod
    def defaults(cls, config: Mapping[str, Any]) -> dict[str, Any]:
        """Return this agent's defaults for the settings that `config` leaves out."""
        return {"recording": "msmarco", "stop": "positive", "validation_tasks": 0}

    @classmethod
    def takes(cls, setting: str) -> bool:
        """Return whether this agent has a setting of that name."""
        return setting in cls.settings_type.model_fields

    @property
    def only_for_playing(self) -> frozenset[str]:
        """The settings that do not affect training.

        Entrants of a benchmark that differ only in these share one run.
        """
        return frozenset()

    def swept(self, setting: str, value: float) -> dict[str, Any]:
        """Return what must change along with a swept setting, for the sweep to have its effect."""
        return {}

    def check(self, pool: Sequence[Strategy], rewriter: str) -> None:
        """Raise `ConfigError` for whatever can be refused before any model is opened."""
        return None

    def models(self) -> Mapping[str, Settings | None]:
        """The language models that it opens or tunes, by their settings' names.

        A run checks that they fit the machine before it pays for anything.
        """
        return {}

    def prepare(self, training: "Training") -> None:
        """Set up whatever may still be refused, without paying for or writing anything."""
        return None

    @abstractmethod
    def train(self, training: "Training") -> Player:
        """Train the agent, save what `load` needs in `training.folder`, and return its player."""

    @abstractmethod
    def cost(self, size: Size) -> list[Stage]:
        """Return the engine calls and rewrites of each stage of training, for `--dry-run`."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, saved: Mapping[str, Any], device: str) -> Agent:
        """Rebuild the trained agent from its folder. `saved` is the content of `agent.json`."""

    def restore(
        self, folder: Path, seed: int, pool: Sequence[Strategy], cache: Any
    ) -> Player | None:
        """Return the player that `train` left in `folder`, or `None` if it must train again."""
        with read_versioned(folder / AGENT_FILE, *AGENT_FORMAT) as saved:
            return Player(self.load(folder, saved, "auto"), reads=self.reads)
