"""The environments and learners that a config names, all keeping the run's journal."""

from dataclasses import asdict, astuple
from typing import Any

from geo_agents import LMCritic, LMEvolver
from geo_agents.learner import Learner
from geo_env import GEOEnv, Task, load_recording, seed_strategies
from geo_env.engines import EngineSettings, GenerativeEngine, open_engine
from geo_env.hashing import fingerprint
from geo_env.models import Account, CallCache, Ledger
from geo_env.rewriting import LMRewriter, open_rewriter
from geo_training.config import RunConfig
from geo_training.labelling import recorded_labels
from geo_training.resuming import Checkpoint, ReplayedEngine, ReplayedRewriter
from geo_training.splits import Splits


class Parts:
    """Opening them tries whatever can be refused, and pays for nothing."""

    def __init__(self, config: RunConfig, splits: Splits) -> None:
        self._config, self._splits = config, splits
        self.recorded, recording = None, config.recording and load_recording(config.recording)
        if recording:
            tasks = splits.train + splits.validation
            self.recorded = recorded_labels(recording, tasks, seed_strategies(), config.metric)
        self.ledger = Ledger(config.max_paid_calls, config.max_paid_tokens)
        self.cache = CallCache(config.cache)
        self._models: dict[str, dict[str, GenerativeEngine | LMRewriter]] = {}
        self.env = self._open("training", splits.train, config.engine, config.budget)
        self.report_env = self._open("held_out", splits.test, config.report_engine or config.engine)
        self.lm_critic: LMCritic | None = None
        self.evolver: LMEvolver | None = None
        learners: dict[str, Learner] = {}
        if config.has_lm_critic:
            settings = config.critic.model_dump()
            learners["critic"] = self.lm_critic = LMCritic(seed=config.seed, **settings)
        elif recording:
            recording.layout.require_features(self.env.layout, "The recording")
        if config.agent == "agenticgeo" and config.evolver:
            settings = config.evolver.model_dump()
            learners["evolver"] = self.evolver = LMEvolver(seed=config.seed, **settings)
        self.checkpoint = Checkpoint(self.ledger.journal, learners)

    def fingerprints(self) -> dict[str, str]:
        """Of what can change while the config stays the same."""
        models = [part.model for parts in self._models.values() for part in parts.values()]
        labels = self.recorded.labels if self.recorded else ()
        return {
            "recorded gains": fingerprint([labelled.gains for labelled in labels]),
            "tasks": fingerprint([[fingerprint(astuple(t)) for t in s] for s in self._splits]),
            "models": fingerprint([(model.identity, model.context_length) for model in models]),
        }

    def work(self) -> dict[str, dict[str, Any]]:
        """For training and for the held-out evaluation: the tally, and each model's usage."""
        return {
            stage: asdict(env.evaluator.tally)
            | {role: asdict(part.usage) for role, part in self._models[stage].items()}
            for stage, env in (("training", self.env), ("held_out", self.report_env))
        }

    def close(self) -> None:
        self.cache.close()

    def _open(
        self, stage: str, tasks: list[Task], settings: EngineSettings, budget: int | None = None
    ) -> GEOEnv:
        cache, ledger = self.cache, self.ledger
        models = self._models[stage] = {}
        engine = open_engine(settings, cache, Account(f"{stage} engine", ledger))
        if isinstance(engine, GenerativeEngine):
            models["engine_model"] = engine
        else:
            engine = ReplayedEngine(engine, ledger.journal)
        rewriter = open_rewriter(self._config.rewriter, cache, Account(f"{stage} rewriter", ledger))
        if isinstance(rewriter, LMRewriter):
            models["rewriter_model"] = rewriter
        else:
            rewriter = ReplayedRewriter(rewriter, ledger.journal)
        shared = self._config.model_dump(include={"samples", "metric", "uncited", "fidelity"})
        return GEOEnv(tasks, engine=engine, rewriter=rewriter, cache=cache, budget=budget, **shared)
