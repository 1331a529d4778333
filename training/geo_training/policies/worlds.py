"""The environments that a policy is trained and reported on."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

from geo_env import ConfigError, FastCritic, GainModel, Recording, load_recording
from geo_env.engines import open_engine
from geo_env.envs import GEOEnv, ReplayEnv, SimEnv, StrategyEnv, TaskVectorEnv
from geo_env.envs.vector import GEOVectorEnv, ReplayVectorEnv, SimVectorEnv
from geo_env.models import Account, CallCache, Ledger
from geo_env.recordings import task_digest
from geo_env.rewriting import open_rewriter
from geo_env.simulation import open_critic
from geo_training.config import EnvName, PolicyConfig
from geo_training.splits import first_tasks

Split = Literal["train", "test"]

_SINGLE: dict[str, Callable[..., StrategyEnv]] = {
    "live": GEOEnv,
    "sim": SimEnv,
    "replay": ReplayEnv,
}
_VECTOR: dict[str, type[TaskVectorEnv[StrategyEnv]]] = {
    "live": GEOVectorEnv,
    "sim": SimVectorEnv,
    "replay": ReplayVectorEnv,
}


class Worlds:
    """Opening them tries whatever can be refused, and pays for nothing."""

    def __init__(self, config: PolicyConfig) -> None:
        self._config, self.report_name = config, config.report_env or config.env
        self._ledger = Ledger(config.max_paid_calls, config.max_paid_tokens)
        arguments = self._arguments(config.env, "train")
        self.training = _VECTOR[config.env](config.envs_at_once, **arguments)
        trained = self.training.single
        arguments = self._arguments(self.report_name, "test")
        arguments |= {"strategies": trained.pool, "max_rewrites": trained.settings.max_rewrites}
        self.report = _SINGLE[self.report_name](**arguments)
        trained.layout.require(self.report.layout, "The training environment")
        self._refuse_overlap()

    @cached_property
    def critic(self) -> GainModel:
        config = self._config
        if config.simulator.critic:
            return open_critic(config.simulator.critic)
        if config.recording in (None, "msmarco") and config.metric == "overall":
            return FastCritic.load()
        return FastCritic.fit(self.recording, config.metric, config.seed)

    def source(self) -> tuple[str, str]:
        """The engine and the rewriter behind the reported gains."""
        if isinstance(self.report, GEOEnv):
            return self.report.evaluator.engine.name, self.report.evaluator.rewriter.name
        if self.report_name == "sim" and self._config.simulator.critic:
            return f"predicted by {self._config.simulator.critic}", "that of the critic's labels"
        engine, rewriter = (self.recording.provenance[r]["name"] for r in ("engine", "rewriter"))
        how = "predicted from a recording of" if self.report_name == "sim" else "replayed from"
        return f"{how} {engine}", rewriter

    def close(self) -> None:
        self.training.close()
        self.report.close()

    @cached_property
    def recording(self) -> Recording:
        return load_recording(self._config.recording or "msmarco")

    def recorded(self, split: Split) -> Recording:
        part, count = self.recording.select(split), getattr(self._config, f"{split}_tasks")
        if (count or 0) > len(part.tasks):
            raise ConfigError(f"The recording has {len(part.tasks)} such. Lower {split}_tasks.")
        return replace(part, tasks=part.tasks[:count])

    def _plays_recording(self, name: EnvName) -> bool:
        return name == "replay" or (name == "sim" and self._config.recording is not None)

    def _arguments(self, name: EnvName, split: Split) -> dict[str, Any]:
        config = self._config
        shared = {"strategies", "pool_size", "metric", "reward", "max_rewrites"}
        arguments = config.model_dump(include=shared, exclude_none=True)
        if self._plays_recording(name):
            arguments |= {"recording": self.recorded(split), "split": split}
            arguments.setdefault("strategies", self.recording.pool)
        else:
            arguments["dataset"] = first_tasks(config, split)
        if name == "replay":
            return arguments | {"samples": config.samples}
        if name == "sim":
            pessimism = config.simulator.pessimism
            return arguments | {
                "critic": self.critic,
                "pessimism": pessimism,
                "cache": config.cache,
            }
        cache, training = CallCache(config.cache), split == "train"
        engine = config.engine if training else config.report_engine or config.engine
        return arguments | {
            "engine": open_engine(engine, cache, Account("engine", self._ledger)),
            "rewriter": open_rewriter(config.rewriter, cache, Account("rewriter", self._ledger)),
            "cache": cache,
            "samples": config.samples,
            "uncited": config.uncited,
            "fidelity": config.fidelity,
            "budget": config.budget if training else None,
        }

    def _refuse_overlap(self) -> None:
        """The fast critic has seen the recording's training tasks, whatever the agent played."""
        config = self._config
        seen = {task_digest(task) for task in self.training.single.tasks if task.query}
        if config.env != "live" or config.agent == "planner":
            seen |= {task.digest for task in self.recording.tasks if task.split == "train"}
        for task in self.report.tasks:
            if task.query and task_digest(task) in seen:
                raise ConfigError(
                    f"The test task {task.id!r} is also a training task. Choose another test_split."
                )
