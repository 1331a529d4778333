"""The run of an agent that evolves strategies: label the seeds, align a critic, and evolve."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from typing import Any, Literal, TypeVar, cast

import numpy as np

from geo_agents.interface import Agent, Reads
from geo_agents.method import Method, Player, Size, Stage
from geo_agents.search.archive import Archive, ArchiveSettings
from geo_agents.search.labelling import label_batches, recorded_labels
from geo_agents.search.planner import STOP_RULES, TabuPlanner, load_planner, save_planner
from geo_agents.search.proposals import Parents, Proposal, propose_at_random
from geo_agents.search.ranking import mean_gains, ranking_quality
from geo_agents.training import Training
from geo_env import (
    ConfigError,
    EditEnv,
    FastCritic,
    FilteredError,
    GEOEnv,
    Labelled,
    SimEnv,
    SpendingLimitError,
    State,
    Strategy,
)
from geo_env.core.filtering import all_refused
from geo_env.hashing import fingerprint
from geo_env.settings import Settings
from geo_env.strategies.pool import ARCHIVE_FILE
from geo_env.surrogate import EditCritic, open_critic


class SearchSettings(Settings):
    """The settings that racing and AgenticGEO share."""

    archive: ArchiveSettings = ArchiveSettings()
    """The settings of the archive of strategies."""
    planning: Literal["archive", "strategies", "evolver"] = "archive"
    """Where the planner's strategies come from. With `archive` the critic picks from the evolved
    archive, and with `strategies` from the pool of that setting. With `evolver`, each step applies
    a child that AgenticGEO's evolver makes of random elites.
    """


Options = TypeVar("Options", bound=SearchSettings)


class Search(Method[Options]):
    """A subclass gives `rounds` and `evolve`. Its critic is by default the fast one."""

    envs = judged_in = ("live", "sim", "edit")
    unread = frozenset({"episodes", "num_envs", "reward", "comparator_tasks"})
    labels = True
    critic: Any

    @property
    @abstractmethod
    def rounds(self) -> tuple[str, int, int]:
        """Their name, their number, and the strategies that the engine evaluates in each."""

    @abstractmethod
    def evolve(self, training: Training, offline: Sequence[Labelled]) -> Iterator[Labelled]:
        """Yield what each round measured, with the critic's favourite first."""

    def align(self, training: Training, offline: Sequence[Labelled]) -> Any:
        env, seed = training.env, training.seed
        if offline[0].state.page:
            return EditCritic.fit_labels(offline, env.settings.metric)
        return FastCritic.fit_labels(
            offline, env.layout, env.settings.metric, seed, training.open_cache()
        )

    def labelled_among(self, tasks: int, recorded: bool) -> int:
        """On how many of the training tasks all seeds are labelled."""
        return tasks

    @classmethod
    def defaults(cls, config: Mapping[str, Any]) -> dict[str, Any]:
        return {"recording": None, "stop": "marginal", "max_rewrites": 3}

    @property
    def reads(self) -> Reads:  # type: ignore[override]
        return "baseline" if self.terms.stop == "once" else "all"

    @property
    def device(self) -> str:
        return "auto"

    @property
    def only_for_playing(self) -> frozenset[str]:
        pool = {"strategies", "pool_size"} if self.settings.planning == "strategies" else set()
        return frozenset({"max_rewrites", "stop", "planning", *pool})

    def swept(self, setting: str, value: float) -> dict[str, Any]:
        """Figure 5 varies the steps that are taken, and the strategies that can be chosen."""
        if setting == "max_rewrites" and self.terms.stop == "marginal":
            return {"stop": "fixed"}
        return {"archive": {"pool_size": value}} if setting == "archive.capacity" else {}

    def prepare(self, training: Training) -> None:
        self.env = env = cast(GEOEnv | SimEnv | EditEnv, training.env)
        self.archive, self.rng = (
            Archive(self.settings.archive),
            np.random.default_rng(training.seed),
        )
        count = self.labelled_among(len(env.tasks), bool(training.recording))
        self._tasks, self._recorded = [*env.tasks[:count], *training.validation], None
        self._refuse_a_short_budget(len(self._tasks) * (1 + len(env.pool)), count < len(env.tasks))
        if recording := training.recording:
            self._recorded = recorded_labels(recording, self._tasks, env.pool, env.settings.metric)
            training.inputs["recorded gains"] = fingerprint(
                [x.gains for x in self._recorded.labels]
            )
            recording.layout.require_features(env.layout, "The recording")

    def train(self, training: Training) -> Player:
        self.env.evaluator.restart(training.seed)
        notes, labels = training.notes, self._label(training)
        spared = {task.id for task in training.validation}
        offline = [each for each in labels if each.state.task.id not in spared]
        validation = labels[len(offline) :]
        if not offline:
            raise all_refused("training tasks that were to be labelled")
        means = mean_gains(offline)
        training.best_fixed = max(means, key=means.__getitem__)
        notes["seed_gains"] = {s.name: [x.gains[i] for x in offline] for i, s in enumerate(means)}

        def validate() -> dict[str, dict[str, list[float]]]:
            quality = ranking_quality(self.critic, validation, means)
            for ranker, cutoffs in quality.items():
                at = {
                    f"{ranker}_at_{k.removeprefix('ndcg@')}": fmean(v) for k, v in cutoffs.items()
                }
                training.log("ndcg/", [at])
            return quality

        self.critic = self.align(training, offline)
        notes["ndcg_after_alignment"] = aligned = validate()
        for seed, gain in means.items():
            self.archive.add(seed, gain)
        try:
            self._watch_evolution(training, offline)
        except SpendingLimitError:
            self.save(training.folder)
            raise
        notes["ndcg_after_evolution"] = validate() if training.curves.episodes else aligned
        notes["archive"] = self._describe_archive()
        self.save(training.folder)
        return self._player(training.folder, training.pool)

    def cost(self, size: Size) -> list[Stage]:
        name, rounds, chosen = self.rounds
        tasks = self.labelled_among(size.tasks, size.recorded) + self.terms.validation_tasks
        online, offline = rounds * (1 + chosen), tasks * (1 + size.strategies)
        self._refuse_a_short_budget(offline, tasks < size.tasks)
        if self.terms.budget:
            # Counted as if no rewrite failed. One that does leaves its engine call for a later one.
            online = min(online, self.terms.budget - offline)
            rounds = min(rounds, (online + chosen - 1) // (1 + chosen) if chosen else online)
            online = min(online, rounds * (1 + chosen))
        paid, probes = not size.recorded, rounds // self.terms.regret_every
        return [
            Stage("Labelling", paid * offline, paid * (offline - tasks)),
            Stage(name, online, online - rounds),
            Stage("Regret probes", probes, probes),
        ]

    def save(self, folder: Path) -> None:
        self.archive.save(folder / ARCHIVE_FILE)
        critic = getattr(self.critic, "learner", self.critic)
        save_planner(folder, critic, self.terms.stop or "marginal", self.archive.pool())

    @classmethod
    def load(cls, folder: Path, saved: Mapping[str, Any], device: str) -> Agent:
        return load_planner(folder, saved, device)

    def restore(self, folder: Path, seed: int, pool: Sequence[Strategy], cache: Any) -> Player:
        self.archive = Archive.load(folder / ARCHIVE_FILE)
        self.critic = open_critic(folder, self.device, cache)
        self.rng = np.random.default_rng(seed)
        return self._player(folder, pool)

    def propose(self, folder: Path, state: State, parents: Parents) -> list[Proposal]:
        """One child, for planning without the critic."""
        return propose_at_random(parents, 1, self.rng)

    def _planning(self) -> Player:
        planner = TabuPlanner(self.critic, STOP_RULES[self.terms.stop or "marginal"])
        return Player(planner, self.archive.pool(), reads=self.reads)

    def _player(self, folder: Path, strategies: Sequence[Strategy]) -> Player:
        def child(observation: Any, info: Mapping[str, Any]) -> Strategy | int:
            drawn = self.archive.sample(2, self.rng)
            made = self.propose(folder, info["state"], Parents(drawn[0], drawn[-1]))
            return made[0].child if made else 0

        changes: dict[str, dict[str, Any]] = {
            "strategies": {"pool": strategies},
            "evolver": {"agent": SimpleNamespace(act=child)},
        }
        player = self._planning()._replace(elites=self.archive.ranked())
        return player._replace(**changes.get(self.settings.planning, {}))

    def _label(self, training: Training) -> list[Labelled]:
        env, recorded = self.env, self._recorded
        training.notes["aligned_on"] = recorded and recorded.source
        if recorded and isinstance(env, GEOEnv):
            # They count as cached calls do, so that no curve depends on earlier work.
            env.evaluator.tally.engine_calls += recorded.engine_calls
            return recorded.labels
        batches = training.batches(self._tasks, "Labelling the seeds")
        return label_batches(env.evaluator, batches, env.pool)

    def _watch_evolution(self, training: Training, offline: Sequence[Labelled]) -> None:
        """A round counts as an episode in which the critic's favourite was applied."""
        env, curves, (name, rounds, chosen) = self.env, training.curves, self.rounds
        curves.regret_prefix = ("predicted_" if isinstance(env, SimEnv) else "") + "estimated_"
        curves.engine_calls = self._calls(len(self._tasks) * (1 + len(env.pool)))
        self._log_archive(training)
        expected = int(min(rounds, 1 + env.evaluator.calls_left / (1 + chosen)))
        for measured in training.display.track(self.evolve(training, offline), name, expected):
            gain, regret = next(iter(measured.gains), 0.0), None
            if (curves.episodes + 1) % self.terms.regret_every == 0:
                with env.evaluator.outside_budget(), suppress(FilteredError):
                    regret = env.probe([training.comparator()])[0] - gain
            total = self._calls(curves.engine_calls + 1 + len(measured.gains))
            curves.add(gain, total - curves.engine_calls, regret)
            training.log("gain/", [{"evaluated_mean": 100 * g} for g in measured.gains])
            self._log_archive(training)
            training.watch(self._planning, curves.episodes / rounds)

    def _calls(self, simulated: int) -> int:
        """So far. A simulator counts those that the live environment would have made."""
        return simulated if isinstance(self.env, SimEnv) else self.env.evaluator.tally.engine_calls

    def _describe_archive(self) -> dict[str, float]:
        archive = self.archive
        return {"size": len(archive), "coverage": archive.coverage, "qd_score": archive.qd_score}

    def _log_archive(self, training: Training) -> None:
        in_points = self._describe_archive() | {"qd_score": 100 * self.archive.qd_score}
        training.log("archive/", [in_points])
        training.log("", [{"engine_calls": training.curves.engine_calls}])

    def _refuse_a_short_budget(self, labelling: int, on_a_few: bool) -> None:
        if (budget := self.terms.budget) and budget < labelling:
            raise ConfigError(
                f"Labelling the seeds takes up to {labelling} engine calls, more than the budget "
                f"of {budget}. Raise budget, or lower "
                f"{'the labelled_tasks of ' + self.name if on_a_few else 'train_tasks'}."
            )
