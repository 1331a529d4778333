"""How the baselines are trained in a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from geo_agents.baselines.base import Baseline
from geo_agents.baselines.fixed import BestFixed, BestFixedSettings, Fixed
from geo_agents.baselines.sequences import Greedy, Optimal
from geo_agents.interface import Agent
from geo_agents.method import Method, Options, Player, Size, Stage
from geo_agents.search.planner import STOP_RULES, TabuPlanner, load_planner, save_planner
from geo_agents.training import Training
from geo_env import ConfigError, EditEnv, GEOEnv, Strategy
from geo_env.settings import Settings


class Policy(Method[Options]):
    """An agent that is made as `agent_type(envs, seed, **settings)`, and plays episodes."""

    agent_type: ClassVar[Any]

    @staticmethod
    def of(kind: type[Baseline[Any]]) -> type["Policy[Any]"]:
        shared = {name: getattr(kind, name) for name in ("settings_type", "envs", "reads", "takes")}
        return type(kind.__name__, (Policy,), shared | {"agent_type": kind})

    def check(self, pool: Sequence[Strategy], rewriter: str) -> None:
        self.agent_type.check(self.settings)

    def prepare(self, training: Training) -> None:
        self.agent = self._make(training, **self.settings.model_dump(exclude_unset=True))

    def train(self, training: Training) -> Player:
        training.curves.engine_calls = getattr(self.agent, "engine_calls", 0)
        training.play(player := Player(self.agent, reads=self.reads))
        self._save(training)
        return player

    def cost(self, size: Size) -> list[Stage]:
        terms, surveyed = self.terms, min(self.terms.comparator_tasks, size.tasks)
        # The last step may end, and begin, an episode in every environment.
        episodes = size.episodes + size.envs
        calls = episodes * (1 + (size.steps if terms.reward == "step" else 1)) + size.envs
        probes = episodes // terms.regret_every
        return [
            Stage("Best fixed", surveyed * (1 + size.strategies), surveyed * size.strategies),
            Stage("Training", min(calls, terms.budget or calls), episodes * size.steps),
            Stage("Regret probes", 2 * probes, probes),
        ]

    @classmethod
    def load(cls, folder: Path, saved: Mapping[str, Any], device: str) -> Agent:
        agent: Agent = cls.agent_type.restore(folder, saved, device)
        return agent

    def _make(self, training: Training, **settings: Any) -> Any:
        return self.agent_type(training.envs, seed=training.seed, **settings)

    def _save(self, training: Training) -> None:
        self.agent.save(training.folder)


class OneStrategy(Policy[Settings]):
    """The agent that has a strategy's name."""

    agent_type, settings_type, reads = Fixed, Settings, "none"

    def check(self, pool: Sequence[Strategy], rewriter: str) -> None:
        from geo_agents.registry import AGENTS

        if self.name not in (names := [strategy.name for strategy in pool]):
            raise ConfigError(
                f"Unknown agent {self.name!r}. Choose from {', '.join([*AGENTS, *names])}, or "
                "give a module:Class of your own."
            )

    def prepare(self, training: Training) -> None:
        self.agent = self._make(training, strategy=self.name)


class BestFixedMethod(Policy[BestFixedSettings]):
    agent_type, settings_type, reads = BestFixed, BestFixedSettings, "none"

    def prepare(self, training: Training) -> None:
        """Making this agent is what it pays for."""

    def train(self, training: Training) -> Player:
        env, tasks, budget = training.env, self.settings.tasks, self.terms.budget
        if isinstance(env, GEOEnv | EditEnv) and not tasks:
            tasks = len(env.tasks) if training.in_benchmark else self.terms.comparator_tasks
            tasks = min(tasks, max(1, budget // (1 + len(env.pool)))) if budget else tasks
        self.agent = self._make(training, tasks=tasks)
        training.best_fixed = env.pool[self.agent.action - 1]
        return super().train(training)


class OptimalMethod(Policy[Settings]):
    agent_type, settings_type = Optimal, Settings
    envs = judged_in = knows = ("sim", "replay", "edit")


class GreedyMethod(OptimalMethod):
    agent_type = Greedy


class SimulatorsPlanner(Policy[Settings]):
    """The greedy planner, on the critic that the simulator pays by."""

    settings_type, knows, unread = Settings, ("sim",), frozenset({"validation_tasks"})
    envs = judged_in = ("live", "sim", "replay")

    def check(self, pool: Sequence[Strategy], rewriter: str) -> None:
        """It plans among any strategies."""

    def prepare(self, training: Training) -> None:
        self._stop = self.terms.stop or "positive"
        self.agent = TabuPlanner(training.simulators_critic(), STOP_RULES[self._stop])

    @classmethod
    def load(cls, folder: Path, saved: Mapping[str, Any], device: str) -> Agent:
        return load_planner(folder, saved, device)

    def restore(self, folder: Path, seed: int, pool: Sequence[Strategy], cache: Any) -> None:
        """Its critic may be one that cannot be stored, and making it anew costs nothing."""

    def _save(self, training: Training) -> None:
        save_planner(training.folder, self.agent.critic, self._stop, training.env.pool)
