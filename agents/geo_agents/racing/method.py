"""Racing in a run. It needs no checkpoint: the journal's replies lead it the same way again."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from geo_agents.racing.rounds import Racing, RacingSettings
from geo_agents.search.method import Search, SearchSettings
from geo_agents.training import Training
from geo_env import Labelled


class RacingOptions(SearchSettings):
    """All the settings of the agent `racing`."""

    racing: RacingSettings = RacingSettings()
    """The settings of racing's rounds."""


class RacingMethod(Search[RacingOptions]):
    settings_type = RacingOptions
    unread = Search.unread | {"archive.pnd_weight"}

    @classmethod
    def defaults(cls, config: Mapping[str, Any]) -> dict[str, Any]:
        return super().defaults(config) | {"stop": "once", "validation_tasks": 0}

    @property
    def rounds(self) -> tuple[str, int, int]:
        return "Racing", self.settings.racing.rounds, self.settings.racing.entrants

    def labelled_among(self, tasks: int, recorded: bool) -> int:
        return tasks if recorded else min(tasks, self.settings.racing.labelled_tasks)

    def prepare(self, training: Training) -> None:
        super().prepare(training)
        # It ranks its elites by their pooled gains alone.
        self.archive.settings = self.archive.settings.model_copy(update={"pnd_weight": 0.0})

    def evolve(self, training: Training, offline: Sequence[Labelled]) -> Iterator[Labelled]:
        loop = Racing(self.env, self.archive, self.critic, self.settings.racing, self.rng, offline)
        self.critic = loop.critic
        for report in loop.run():
            yield report.measured
            training.log(
                "racing/", [{"surprise": report.surprise, "discounted": report.discounted}]
            )
