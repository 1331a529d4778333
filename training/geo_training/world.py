"""The only place that opens tasks, models and environments. Opening pays for nothing."""

import functools
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, cast

from geo_agents.interface import EnvName
from geo_agents.method import Size, Stage
from geo_env import (
    ConfigError,
    EditEnv,
    Evaluator,
    FastCritic,
    GainModel,
    GEOEnv,
    Recording,
    SimEnv,
    StorageError,
    Strategy,
    Task,
    load_recording,
    load_tasks,
)
from geo_env.engines import (
    CalibratedSettings,
    Engine,
    EngineSettings,
    GenerativeEngine,
    open_engine,
)
from geo_env.envs import (
    EditVectorEnv,
    GEOVectorEnv,
    ReplayVectorEnv,
    SimVectorEnv,
    StrategyEnv,
    TaskVectorEnv,
)
from geo_env.hashing import fingerprint
from geo_env.models import Account, CallCache, Ledger, ModelClient, ModelSettings, Usage, open_model
from geo_env.models.journal import Journal
from geo_env.models.settings import is_server_url
from geo_env.models.shared_ledger import SharedLedger
from geo_env.plugins import PluginSettings
from geo_env.rewriting import Editor, LMRewriter, Rewriter, open_rewriter
from geo_env.rewriting.editor import pool_for, seeds_for
from geo_env.rewriting.rewriter import AnyRewriterSettings
from geo_env.surrogate import open_critic, task_digest
from geo_env.surrogate.edit_world import load_packaged
from geo_training.config import ENV_IDS, Config, RunConfig
from geo_training.resuming.differences import decisive
from geo_training.resuming.replies import JournaledCache, ReplayedEngine, ReplayedRewriter

Split = Literal["train", "test"]
Part = TypeVar("Part")
JOURNAL_FILE = "journal-v1.jsonl"
_FORMS: dict[str, type[TaskVectorEnv[StrategyEnv]]] = {
    "live": GEOVectorEnv,
    "sim": SimVectorEnv,
    "replay": ReplayVectorEnv,
    "edit": EditVectorEnv,
}


class World(Generic[Config]):
    """A config's tasks and models. A `stage` names the account that pays for a model's calls.

    With `workers`, it is one of so many processes that share a journal, limits and servers.
    """

    def __init__(
        self, config: Config, lender: "World[Any] | None" = None, workers: int | None = None
    ) -> None:
        self.config, self._lender = config, lender
        self._workers: int = lender._workers if lender else workers or 1
        limits = config.max_paid_calls, config.max_paid_tokens
        # A benchmark lends its entrants its limits, its journal, its cache, and what it has read.
        self.ledger: Ledger = (
            SharedLedger(*limits) if workers else Ledger(*limits, lender.ledger if lender else None)
        )
        self.read: Callable[..., Any] = (
            lender.read if lender else functools.cache(lambda f, *given: f(*given))
        )

    @cached_property
    def cache(self) -> CallCache:
        """Not before it is needed, since the replay and the simulator touch no disk."""
        return self._lender.cache if self._lender else CallCache(self.config.cache)

    @contextmanager
    def journaled(self, folder: Path) -> Iterator[None]:
        """Keep each reply and its cost in `folder`, which is deleted when the block succeeds."""
        if any(path.name != JOURNAL_FILE for path in folder.glob("journal-v*.jsonl")):
            raise StorageError(f"A later release wrote {folder}. Upgrade geo-gym.")
        with closing(self.ledger.journal):
            self.ledger.journal.open(folder / JOURNAL_FILE)
            self.ledger.restore()
            yield
        shutil.rmtree(folder, ignore_errors=True)

    def split_name(self, split: Split) -> str:
        """A run that is judged on the validation split does not train on it."""
        name = str(getattr(self.config, f"{split}_split"))
        validates = (split, name, self.config.test_split) == ("train", "train", "validation")
        return "fit" if validates else name

    def tasks(self, split: Split, spare: int = 0) -> list[Task]:
        """As many of the dataset's as the config asks for, and then `spare` more."""
        if getattr(self.config, f"{split}_tasks") == 0:
            return []
        named = self.config.dataset, self.split_name(split), self.config.withhold
        return self._first(self.read(load_tasks, *named), split, spare)

    def engine(self, stage: str = "", settings: EngineSettings | None = None) -> Engine:
        settings, account = settings or self.config.engine, Account(f"{stage} engine", self.ledger)
        engine = open_engine(self._paced(settings), self._cache_for(settings), account)
        if self._recalls(settings) and not isinstance(engine, GenerativeEngine):
            return ReplayedEngine(engine, self._journal, decisive(settings))
        return engine

    def rewriter(self, stage: str = "", settings: AnyRewriterSettings | None = None) -> Rewriter:
        account = Account(f"{stage} rewriter", self.ledger)
        settings = settings or self.config.rewriter
        rewriter = open_rewriter(self._paced(settings), self._cache_for(settings), account)
        if self._recalls(settings) and not isinstance(rewriter, LMRewriter | Editor):
            return ReplayedRewriter(rewriter, self._journal, decisive(settings))
        return rewriter

    def model(self, settings: ModelSettings) -> ModelClient:
        settings, account = self._paced(settings), Account("agent", self.ledger)
        return ModelClient(open_model(settings), self._cache_for(settings), account)

    def evaluator(self, engine: EngineSettings | None = None, **changes: Any) -> Evaluator:
        shared = self.config.model_dump(include={"samples", "metric", "uncited"})
        return Evaluator(self.engine("", engine), **shared | changes)

    def live(
        self, tasks: Sequence[Task], stage: str = "", engine: EngineSettings | None = None
    ) -> dict[str, Any]:
        """The arguments of GEO-v0."""
        models = {"engine": self.engine(stage, engine), "rewriter": self.rewriter(stage)}
        shared = self.config.model_dump(include={"samples", "metric", "uncited"})
        return {"dataset": tasks, "cache": self.cache, **models, **shared}

    def close(self) -> None:
        if "cache" in vars(self) and not self._lender:
            self.cache.close()

    @property
    def _journal(self) -> Journal:
        return (self._lender or self).ledger.journal

    def _paced(self, settings: Part) -> Part:
        """With this process's part of a server's concurrency. The config's decides the batches."""
        if not (isinstance(settings, ModelSettings) and is_server_url(settings.model)):
            return settings
        if settings.concurrency < self._workers:
            raise ConfigError(
                f"{self._workers} jobs would send {settings.model} more requests at once than its "
                f"concurrency of {settings.concurrency}. Set a lower jobs, or raise concurrency."
            )
        return settings.model_copy(update={"concurrency": settings.concurrency // self._workers})

    def _recalls(self, settings: object) -> bool:
        return isinstance(settings, PluginSettings)

    def _cache_for(self, settings: object) -> CallCache:
        """What the built-in engines compute is free and large, so it stays out of the journal."""
        paid = isinstance(settings, ModelSettings | PluginSettings)
        return JournaledCache(self.cache, self._journal) if paid else self.cache

    def _first(self, items: list[Any], split: Split, spare: int) -> list[Any]:
        count = getattr(self.config, f"{split}_tasks") or max(1, len(items) - spare)
        if count + spare > len(items):
            raise ConfigError(
                f"The split {self.split_name(split)!r} has {len(items)} tasks, too few for "
                f"{count + spare}. Lower {split}_tasks{' or validation_tasks' if spare else ''}."
            )
        return items[: count + spare]


class RunWorld(World[RunConfig]):
    """The environments of one agent, whose replies all go to the run's journal."""

    def __init__(self, config: RunConfig, lender: World[Any] | None = None) -> None:
        super().__init__(config, lender)
        self.method, self._language_models = config.method(), dict[str, Any]()
        self.spare = 0 if "validation_tasks" in self.method.unread else config.validation_tasks
        self.method.check(self.pool, config.rewriter.model)
        self.train_tasks = self.played(config.env, "train")
        self.test_tasks = self.played(config.judged_in, "test")
        self.refuse_seen(self.test_tasks)

    @cached_property
    def recording(self) -> Recording:
        return cast(Recording, self.read(load_recording, self.config.recording or "msmarco"))

    @cached_property
    def learned_from(self) -> Recording:
        """The part of the recording that the simulator's critic knows."""
        return self.recording.select("fit" if self.config.test_split == "validation" else "train")

    @cached_property
    def critic(self) -> GainModel:
        config = self.config
        if config.simulator.critic:
            return open_critic(config.simulator.critic, cache=config.cache)
        whole = config.test_split != "validation"
        source = (config.recording or "msmarco") if whole else self.learned_from
        return replace(FastCritic.of(source, config.metric, config.seed), cache=config.cache)

    @cached_property
    def pool(self) -> Sequence[Strategy]:
        config = self.config
        return pool_for(config.rewriter, config.strategies or self._usual_pool, config.pool_size)

    @cached_property
    def training(self) -> TaskVectorEnv[StrategyEnv]:
        config = self.config
        arguments = self._arguments(config.env, self.train_tasks, "training")
        if "strategies" in self.method.only_for_playing:
            arguments["strategies"] = self._usual_pool
        envs = _FORMS[config.env](config.envs_at_once, **arguments)
        tasks, count = envs.single.tasks, len(envs.single.tasks) - self.spare
        envs.single.tasks, self.validation = tasks[:count], tasks[count:]
        return envs

    @cached_property
    def report(self) -> StrategyEnv:
        return self.held_out(self.test_tasks)

    def training_stages(self) -> list[Stage]:
        """What training would ask of the engine. It refuses a budget that is too small to begin."""
        config, tasks, pool = self.config, self.train_tasks, self.pool
        if "strategies" in self.method.only_for_playing:
            pool = pool_for(config.rewriter, self._usual_pool, config.pool_size)
        count = len(tasks.tasks if isinstance(tasks, Recording) else tasks) - self.spare
        counts = count, len(pool), config.steps, config.episode_count, config.envs_at_once
        return self.method.cost(Size(*counts, config.labels_are_recorded))

    def held_out(self, tasks: Recording | list[Task]) -> StrategyEnv:
        config = self.config
        steps = config.max_rewrites or self.training.single.settings.max_rewrites
        arguments = self._arguments(config.judged_in, tasks, "held_out")
        arguments["max_rewrites"] = steps
        return _FORMS[config.judged_in](**arguments).single

    def played(self, env: EnvName, split: Split) -> Recording | list[Task]:
        config, spare = self.config, self.spare if split == "train" else 0
        if config.plays_packaged_edits:
            return self._first(self.read(load_packaged).tasks(self.split_name(split)), split, spare)
        if not config.plays_recording(env):
            return self.tasks(split, spare)
        name, both = self.split_name(split), (config.env, config.judged_in)
        if not all(map(config.plays_recording, both)) and name not in ("fit", "validation"):
            name = split  # the config's is of the dataset, which the other environment plays
        part = self.recording.select(name)
        return replace(part, tasks=self._first(part.tasks, split, spare))

    def refuse_seen(self, held_out: Recording | list[Task]) -> None:
        """A simulator's critic has seen its recording's tasks, whichever the agent played."""
        config, trained = self.config, self.train_tasks
        if isinstance(trained, list) and isinstance(held_out, list):
            refuse_overlap(trained, held_out)
        seen = set(_digests(trained))
        if config.env == "sim" or self.method.knows == ("sim",):
            seen |= set(_digests(self.learned_from))
        for digest, task in _digests(held_out).items():
            if digest in seen:
                raise _overlap(task)

    @property
    def dataset_name(self) -> str:
        if self.config.plays_packaged_edits:
            return "msmarco_facts.jsonl, packaged"
        recorded = isinstance(self.test_tasks, Recording)
        return Path((self.config.recording or "msmarco") if recorded else self.config.dataset).name

    def source(self, env: StrategyEnv) -> tuple[str, str]:
        """The engine and the rewriter behind an environment's gains."""
        config = self.config
        if isinstance(env, GEOEnv):
            return env.evaluator.engine.name, env.evaluator.rewriter.name
        if isinstance(env, EditEnv):
            return env.evaluator.engine.name, Editor.name
        if isinstance(env, SimEnv) and config.simulator.critic:
            return f"predicted by {config.simulator.critic}", "that of the critic's labels"
        engine, rewriter = (self.recording.provenance[r]["name"] for r in ("engine", "rewriter"))
        how = "predicted from a recording of" if isinstance(env, SimEnv) else "replayed from"
        return f"{how} {engine}", rewriter

    def recipe(self) -> dict[str, Any]:
        """The arguments of `gym.make_vec` for a training environment with the same spaces."""
        config, names = self.config, {"strategies", "pool_size", "max_rewrites", "metric", "reward"}
        if config.env == "edit":
            names |= {"cache"}
        elif config.env != "replay":
            names |= {"encoder", "cache"} | (
                {"engine", "rewriter"} if config.env == "live" else set()
            )
        if not config.plays_packaged_edits:
            names.add("recording" if config.plays_recording(config.env) else "dataset")
        found = config.model_dump(mode="json", include=names, exclude_none=True)
        if config.env == "edit":
            found |= config.rewriter.model_dump(exclude={"model"})
        for name in found.keys() & {"dataset", "recording", "strategies"}:
            if Path(found[name]).expanduser().exists():
                found[name] = str(Path(found[name]).expanduser().resolve())
        return {"id": ENV_IDS[config.env], "num_envs": config.envs_at_once, **found}

    def fingerprints(self) -> dict[str, str]:
        """Of what can change while the config stays the same."""
        splits = self.training.single.tasks, self.validation, self.report.tasks
        models = [part.model for part in self._language_models.values()]
        return {
            "tasks": fingerprint([[fingerprint(task.content) for task in s] for s in splits]),
            "models": fingerprint([(model.identity, model.context_length) for model in models]),
        }

    def work(self) -> dict[str, dict[str, Any]]:
        """For each stage on the live environment: its tally, and each model's usage."""
        work = {}
        for stage, env in (("training", self.training.single), ("held_out", self.report)):
            if isinstance(env, GEOEnv) or (
                self.config.asks_an_engine(self.config.env) and isinstance(env, EditEnv)
            ):
                work[stage] = asdict(env.evaluator.tally)
                for role in ("engine", "rewriter"):
                    model, paid = (
                        self._language_models.get(f"{stage} {role}"),
                        self.ledger.paid(f"{stage} {role}"),
                    )
                    if model or paid.calls:
                        usage = model.usage if model else Usage(paid.calls, 0, paid.tokens)
                        work[stage][f"{role}_model"] = asdict(usage)
        return work

    def engine(self, stage: str = "", settings: EngineSettings | None = None) -> Engine:
        if isinstance(engine := super().engine(stage, settings), GenerativeEngine):
            self._language_models[f"{stage} engine"] = engine
            return engine
        return ReplayedEngine(engine, self.ledger.journal)

    def rewriter(self, stage: str = "", settings: AnyRewriterSettings | None = None) -> Rewriter:
        if isinstance(rewriter := super().rewriter(stage, settings), LMRewriter):
            self._language_models.setdefault(f"{stage} rewriter", rewriter)
            return rewriter
        if isinstance(rewriter, Editor):  # it is free, and always does the same
            return rewriter
        return ReplayedRewriter(rewriter, self.ledger.journal)

    def _recalls(self, settings: object) -> bool:
        """Only from a lender's journal, since the run's own gets every reply anyway."""
        return bool(self._lender) and super()._recalls(settings)

    @property
    def _usual_pool(self) -> Sequence[Strategy]:
        recorded = any(map(self.config.plays_recording, (self.config.env, self.config.judged_in)))
        return self.recording.pool if recorded else seeds_for(self.config.rewriter)

    def _arguments(self, env: EnvName, tasks: Recording | list[Task], stage: str) -> dict[str, Any]:
        config = self.config
        arguments = config.model_dump(
            include={"metric", "reward", "max_rewrites"}, exclude_none=True
        )
        arguments |= {"strategies": self.pool, "split": "all"}
        arguments["recording" if isinstance(tasks, Recording) else "dataset"] = tasks
        if env == "replay":
            if config.encoder not in (None, self.recording.encoder):
                raise ConfigError(
                    f"The recording's encoder is {self.recording.encoder}. Leave out encoder."
                )
            return arguments | {"samples": config.samples}
        if env == "edit":
            return arguments | self._edit_arguments(stage)
        reads_recording = config.recording and "recording" not in config.unread()
        if encoder := config.encoder or (reads_recording and self.recording.encoder):
            arguments["encoder"] = encoder
        if env == "sim":
            simulated = {"critic": self.critic, "pessimism": config.simulator.pessimism}
            return arguments | simulated | {"cache": config.cache}
        trains = stage == "training"
        models = self.live(arguments["dataset"], stage, None if trains else config.report_engine)
        limits = {"fidelity": config.fidelity, "budget": config.budget if trains else None}
        return arguments | models | limits

    def _edit_arguments(self, stage: str) -> dict[str, Any]:
        config, trains = self.config, stage == "training"
        arguments = config.model_dump(include={"samples", "uncited", *["budget", "noise"] * trains})
        arguments |= config.rewriter.model_dump(exclude={"model"})
        settings = (not trains and config.report_engine) or config.engine
        if isinstance(settings, CalibratedSettings):  # the environment lists its shares
            cache = None if config.plays_packaged_edits else self.cache
            return arguments | {"engine": settings.model, "cache": cache}
        return arguments | {"engine": self.engine(stage, settings), "cache": self.cache}


def refuse_overlap(train: Sequence[Task], test: Sequence[Task]) -> None:
    seen = {(task.query or task.id, task.document) for task in train}
    for task in test:
        if (task.query or task.id, task.document) in seen:
            raise _overlap(task)


def _overlap(task: Task) -> ConfigError:
    return ConfigError(
        f"The test task {task.id!r} is also a training task. Choose a train_split and a test_split "
        "that do not overlap, and remove repeated rows."
    )


def _digests(tasks: Recording | list[Task]) -> dict[str, Task]:
    if isinstance(tasks, Recording):
        return {recorded.digest: recorded.task for recorded in tasks.tasks}
    return {task_digest(task): task for task in tasks if task.query}
