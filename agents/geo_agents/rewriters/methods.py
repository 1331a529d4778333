"""AutoGEO and the fine-tuned rewriters in a run. Each ends with one strategy to apply."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from geo_agents.baselines.fixed import OwnStrategy
from geo_agents.interface import AGENT_FILE, AGENT_FORMAT, Agent
from geo_agents.method import Method, Options, Player, Size, Stage
from geo_agents.rewriters.autogeo import AutoGEOSettings, learn_rules, rule_strategy
from geo_agents.rewriters.sft import SFTSettings, best_rewrites
from geo_agents.search.archive import Archive
from geo_agents.training import Training
from geo_env import ConfigError, Evaluator, GEOEnv, Strategy, seed_strategies
from geo_env.models.settings import is_server_url
from geo_env.plugins import is_factory_name
from geo_env.rewriting import RewriterSettings
from geo_env.rewriting.rewriter import RewriterField
from geo_env.settings import Settings
from geo_env.storage import kept, write_versioned
from geo_env.strategies.pool import ARCHIVE_FILE

_TUNING = "tuning.json"
_KEPT_BY_A_TUNED_REWRITER = {
    "temperature",
    "max_growth",
    "extra_tokens",
    "batch_size",
    "context_length",
}


class _Rewriting(Method[Options]):
    envs = judged_in = ("live",)
    unread = Method.unread | {"episodes", "num_envs", "reward", "regret_every", "evaluations"}
    reads = "none"

    @classmethod
    def load(cls, folder: Path, saved: Mapping[str, Any], device: str) -> Agent:
        return OwnStrategy(Strategy.model_validate(saved["strategy"]))

    def restore(self, folder: Path, seed: int, pool: Sequence[Strategy], cache: Any) -> None:
        """Training again only reads what the folder holds."""

    def _evaluator(self, training: Training) -> Evaluator:
        evaluator = cast(GEOEnv, training.env).evaluator
        evaluator.restart(training.seed)
        return evaluator

    def _finish(self, training: Training, strategy: Strategy, engine_calls: int) -> Player:
        training.curves.engine_calls = engine_calls
        (archive := Archive()).add(strategy, 0.0, measured=False)
        archive.save(training.folder / ARCHIVE_FILE)
        content = {"kind": self.name, "strategy": strategy.model_dump(mode="json")}
        write_versioned(training.folder / AGENT_FILE, *AGENT_FORMAT, content)
        return Player(OwnStrategy(strategy), (strategy,), reads=self.reads)


class AutoGEOOptions(Settings):
    """All the settings of the agent `autogeo`."""

    autogeo: AutoGEOSettings = AutoGEOSettings()
    """The settings of AutoGEO's search for rules."""
    autogeo_model: RewriterField | None = None
    """The language model that writes AutoGEO's rules, named as a rewriter is. If unset, it is the
    rewriter.
    """


@dataclass(frozen=True)
class _Rules:
    rules: list[str]
    engine_calls: int


class AutoGEO(_Rewriting[AutoGEOOptions]):
    settings_type = AutoGEOOptions

    def check(self, pool: Sequence[Strategy], rewriter: str) -> None:
        if is_factory_name(getattr(self.settings.autogeo_model, "model", rewriter)):
            raise ConfigError(f"{self.name} needs a language model. Set autogeo_model.")

    def models(self) -> Mapping[str, Settings | None]:
        return {"autogeo_model": self.settings.autogeo_model}

    def train(self, training: Training) -> Player:
        def learn() -> _Rules:
            evaluator, tasks = self._evaluator(training), training.env.tasks[: self.terms.budget]
            model = cast(RewriterSettings, self.settings.autogeo_model or training.rewriter)
            client, settings = training.open_model(model), self.settings.autogeo
            rules = learn_rules(evaluator, tasks, client, settings, training.seed)
            return _Rules(rules, evaluator.tally.engine_calls)

        learned = kept(training.folder / "rules.json", _Rules, learn)
        return self._finish(training, rule_strategy(learned.rules), learned.engine_calls)

    def cost(self, size: Size) -> list[Stage]:
        tasks = len(range(size.tasks)[: self.terms.budget][: self.settings.autogeo.tasks])
        # An explanation and a list for each task, and about a call a task to merge and filter.
        return [Stage("Rules", tasks, 3 * tasks + self.settings.autogeo.max_rules)]


class SFTOptions(Settings):
    """All the settings of the fine-tuned rewriters."""

    sft: SFTSettings = SFTSettings()
    """The settings of the fine-tuning."""


@dataclass(frozen=True)
class _Tuning:
    examples: int
    engine_calls: int
    losses: list[float]


class SFT(_Rewriting[SFTOptions]):
    """Its name is that of a seed strategy, followed by `_sft`."""

    settings_type = SFTOptions

    def check(self, pool: Sequence[Strategy], rewriter: str) -> None:
        if is_server_url(self.settings.sft.model) or is_factory_name(self.settings.sft.model):
            raise ConfigError(f"{self.name} needs the rewriter's weights. Set sft.model.")

    def models(self) -> Mapping[str, Settings | None]:
        """The tuned rewriter is loaded after the tuning has ended, and needs no more."""
        return {"sft": self.settings.sft}

    def prepare(self, training: Training) -> None:
        from geo_agents.rewriters.tuner import require_chat_template

        if not (training.folder / _TUNING).exists():
            require_chat_template(self.settings.sft.model)

    def train(self, training: Training) -> Player:
        style = next(seed for seed in seed_strategies() if f"{seed.name}_sft" == self.name)
        rewriter = RewriterSettings(
            model=str(training.folder / "model"),
            backend="transformers",  # CTranslate2 would store a whole model for each adapter
            device=self.settings.sft.device,
            dtype=self.settings.sft.dtype,
            **training.rewriter.model_dump(include=_KEPT_BY_A_TUNED_REWRITER),
        )
        path = training.folder / _TUNING
        tuning = kept(path, _Tuning, lambda: self._tune(training, style, rewriter))
        return self._finish(training, style, tuning.engine_calls)._replace(rewriter=rewriter)

    def cost(self, size: Size) -> list[Stage]:
        tasks, candidates = self._tasks(size.tasks), self.settings.sft.candidates
        return [Stage("Sampling", tasks * (1 + candidates), tasks * candidates)]

    def _tasks(self, available: int) -> int:
        settings, budget = self.settings.sft, self.terms.budget
        return len(
            range(available)[: settings.tasks][: budget and budget // (1 + settings.candidates)]
        )

    def _tune(self, training: Training, style: Strategy, rewriter: RewriterSettings) -> _Tuning:
        from geo_agents.rewriters.tuner import FineTuner

        settings, evaluator, tasks = (
            self.settings.sft,
            self._evaluator(training),
            training.env.tasks,
        )
        examples = []
        for batch in training.batches(tasks[: self._tasks(len(tasks))], "Sampling"):
            examples += best_rewrites(evaluator, batch, style, settings.candidates)
        if not examples:
            raise ConfigError(
                f"No rewrite by {style.name} beat its original, so {self.name} has nothing to "
                "learn from. Raise sft.tasks, sft.candidates or budget."
            )
        tuner = FineTuner(settings, rewriter, training.seed)
        steps = tuner.steps(len(examples))
        losses = list(training.display.track(tuner.fit(examples), "Fine-tuning", steps))
        shutil.rmtree(rewriter.model, ignore_errors=True)  # what a killed run left of its export
        tuner.backbone.export(Path(rewriter.model))
        return _Tuning(len(examples), evaluator.tally.engine_calls, losses)
