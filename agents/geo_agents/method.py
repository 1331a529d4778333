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
    """The settings that are no one agent's own."""

    # None is the recording's, or else the seeds.
    strategies: str | None = None
    pool_size: PositiveInt | None = None
    # None is 1 with the replay, and otherwise 3.
    max_rewrites: PositiveInt | None = None
    reward: Literal["step", "final"] = "step"
    # The planner's rule. None is the agent's own.
    stop: StopRuleName | None = None
    # Engine calls for training on the live environment, cached and baseline ones included.
    budget: PositiveInt | None = None
    # None is 100 on the live environment, and 20,000 on the others.
    episodes: PositiveInt | None = None
    # Episodes that advance together. None is 16, or live as tasks_per_batch up to episodes / 8.
    num_envs: PositiveInt | None = None
    # So many further training tasks only measure the critic's NDCG.
    validation_tasks: NonNegativeInt = 6
    # Live: the tasks that choose the best fixed strategy, and the episodes between its probes.
    comparator_tasks: PositiveInt = 8
    regret_every: PositiveInt = 5
    # Times that the held-out gain is measured during training. None is 10, or 0 if that is paid.
    evaluations: NonNegativeInt | None = None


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
    """Making one must be quick, so import torch only in `prepare`, `train` and `load`."""

    settings_type: type[Options]
    # Where it can be trained, and where it can be judged.
    envs: ClassVar[tuple[EnvName, ...]] = EVERYWHERE
    judged_in: ClassVar[tuple[EnvName, ...]] = EVERYWHERE
    # The environments whose reward it can look up, and on which it is therefore not ranked.
    knows: ClassVar[tuple[EnvName, ...]] = ()
    # Whether it begins by labelling the seeds, which a recording can spare it.
    labels: ClassVar[bool] = False
    # Terms, or parts of its settings, that it does not read.
    unread: ClassVar[frozenset[str]] = frozenset({"stop", "validation_tasks"})
    reads: Reads = "all"

    def __init__(self, name: str, terms: Terms, settings: Mapping[str, Any]) -> None:
        self.name, self.terms = name, terms
        self.settings = self.settings_type.parse(settings, f"settings for {name}")

    @classmethod
    def defaults(cls, config: Mapping[str, Any]) -> dict[str, Any]:
        """For the settings of a run that `config` leaves out."""
        return {"recording": "msmarco", "stop": "positive", "validation_tasks": 0}

    @classmethod
    def takes(cls, setting: str) -> bool:
        return setting in cls.settings_type.model_fields

    @property
    def only_for_playing(self) -> frozenset[str]:
        """Settings without effect on training. Entrants that differ only in these share a run."""
        return frozenset()

    def swept(self, setting: str, value: float) -> dict[str, Any]:
        """What must change along with a swept setting, for the sweep to have its effect."""
        return {}

    def check(self, pool: Sequence[Strategy], rewriter: str) -> None:
        """Refuse what can be refused before any model is opened."""
        return None

    def prepare(self, training: "Training") -> None:
        """Make what may yet be refused. It pays for nothing, and writes nothing."""
        return None

    @abstractmethod
    def train(self, training: "Training") -> Player:
        """Learn, and save in `training.folder` what `load` needs."""

    @abstractmethod
    def cost(self, size: Size) -> list[Stage]: ...

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, saved: Mapping[str, Any], device: str) -> Agent:
        """`saved` is the content of its agent.json."""

    def restore(
        self, folder: Path, seed: int, pool: Sequence[Strategy], cache: Any
    ) -> Player | None:
        """The player that `train` left in `folder`, or None if it must be trained again."""
        with read_versioned(folder / AGENT_FILE, *AGENT_FORMAT) as saved:
            return Player(self.load(folder, saved, "auto"), reads=self.reads)
