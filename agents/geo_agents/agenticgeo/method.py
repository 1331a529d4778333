"""AgenticGEO in a run: its language models, their checkpoints, and Algorithm 1."""

import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from geo_agents.agenticgeo.coevolution import CoEvolution
from geo_agents.agenticgeo.replayed import ReplayedCritic, ReplayedEvolver
from geo_agents.agenticgeo.settings import CriticSettings, EvolutionSettings, EvolverSettings
from geo_agents.interface import Reads
from geo_agents.search.method import Search, SearchSettings
from geo_agents.search.proposals import Parents, Proposal
from geo_agents.training import Training
from geo_env import ConfigError, Labelled, State
from geo_env.settings import Settings

_SECONDS_BETWEEN_CHECKPOINTS = 30  # while aligning; co-evolution saves at every iteration


class AgenticGEOSettings(SearchSettings):
    """All the settings of the agent `agenticgeo`."""

    critic_class: Literal["lm", "fast"] = "lm"
    """Which critic AgenticGEO trains: `lm` is the paper's language model, and `fast` is the small
    critic that racing starts from. Where the tasks have no text, the default is `fast`.
    """
    critic: CriticSettings = CriticSettings()
    """The settings of the language-model critic."""
    evolver: EvolverSettings | None = EvolverSettings()
    """The settings of the language model that breeds strategies. `null` leaves only the symbolic
    operators, which draw their phrases from fixed lists.
    """
    evolution: EvolutionSettings = EvolutionSettings()
    """The settings of the training loop."""


class AgenticGEO(Search[AgenticGEOSettings]):
    settings_type = AgenticGEOSettings
    evolver: Any = None

    @classmethod
    def defaults(cls, config: Mapping[str, Any]) -> dict[str, Any]:
        # The built-in recording and the packaged edits have no text for a language model to read.
        textless = config.get("recording") == "msmarco" and config.get("env") == "sim"
        textless |= config.get("dataset", "builtin") == "builtin" and config.get("env") == "edit"
        return super().defaults(config) | ({"critic_class": "fast"} if textless else {})

    @property
    def reads(self) -> Reads:  # type: ignore[override]
        return "none" if self.settings.critic_class == "lm" else super().reads

    @property
    def device(self) -> str:
        return self.settings.critic.device

    @property
    def rounds(self) -> tuple[str, int, int]:
        loop = self.settings.evolution
        children = loop.symbolic_children + (loop.neural_children if self.settings.evolver else 0)
        return (
            "Co-evolving",
            loop.iterations,
            min(loop.exploit + loop.explore, loop.parents * children),
        )

    def models(self) -> Mapping[str, Settings | None]:
        critic = self.settings.critic if self.settings.critic_class == "lm" else None
        return {"critic": critic, "evolver": self.settings.evolver}

    def prepare(self, training: Training) -> None:
        super().prepare(training)
        settings, learners = self.settings, training.checkpoint.learners
        if settings.critic_class == "lm":
            if not training.env.tasks[0].document:
                raise ConfigError(
                    "The tasks have no texts for the critic to read. Set critic_class=fast, or "
                    "give a dataset, and on the simulator recording=null."
                )
            from geo_agents.agenticgeo.lm_critic import LMCritic

            chosen = settings.critic.model_dump()
            if settings.critic.observes_edits is None:
                chosen["observes_edits"] = any(s.genotype.edit for s in training.env.pool)
            learners["critic"] = LMCritic(seed=training.seed, **chosen)
            if self.terms.evaluations is None:  # each takes it as long as several iterations
                training.evaluations = min(training.evaluations, 2)
        if settings.evolver:
            from geo_agents.agenticgeo.lm_evolver import LMEvolver

            self.evolver = LMEvolver(seed=training.seed, **settings.evolver.model_dump())
            learners["evolver"] = self.evolver

    def align(self, training: Training, offline: Sequence[Labelled]) -> Any:
        checkpoint = training.checkpoint
        if self.settings.critic_class == "fast":
            return super().align(training, offline)
        critic = ReplayedCritic(checkpoint.learners["critic"], checkpoint)
        steps, saved = enumerate(critic.align(offline)), time.monotonic()
        stages = ("Warming up the critic", "Aligning the critic")
        for stage, count in zip(stages, critic.learner.alignment_steps(len(offline)), strict=True):
            for step, loss in training.display.track(islice(steps, count), stage, count):
                for name, value in loss._asdict().items():
                    training.curves.events.log(f"loss/alignment_{name}", value, step)
                if time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                    checkpoint.save()
                    saved = time.monotonic()
        checkpoint.save()
        return critic

    def evolve(self, training: Training, offline: Sequence[Labelled]) -> Iterator[Labelled]:
        checkpoint, settings = training.checkpoint, self.settings.evolution
        evolver = self.evolver and ReplayedEvolver(self.evolver, checkpoint)
        loop = CoEvolution(
            self.env, self.archive, self.critic, evolver, settings, self.rng, offline
        )
        loop.newest_first = checkpoint.version > 1  # an older journal holds other updates
        for report in loop.run():
            checkpoint.save()
            yield report.measured
            training.log("loss/critic_", [loss._asdict() for loss in report.critic_losses])
            training.log("loss/", [{"evolver": loss} for loss in report.evolver_losses])
            training.log("pnd/", [terms._asdict() for terms in report.pnd])
            training.log("evolver/", [{"loser_outranks_winner": x} for x in report.inversions])
            training.log("archive/", [{"admitted": v == "admitted"} for v in report.verdicts])

    def save(self, folder: Path) -> None:
        if self.evolver:
            self.evolver.save(folder / "evolver")
        super().save(folder)

    def propose(self, folder: Path, state: State, parents: Parents) -> list[Proposal]:
        if not self.settings.evolver:
            return super().propose(folder, state, parents)
        from geo_agents.agenticgeo.lm_evolver import LMEvolver

        self.evolver = self.evolver or LMEvolver.load(
            folder / "evolver", self.settings.evolver.device
        )
        return list(self.evolver.propose(state, parents, 1))
