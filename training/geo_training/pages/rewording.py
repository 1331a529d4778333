"""Reword a page's passages, each for its nearest query."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geo_env.fidelity import FidelityChecker, FidelitySettings
from geo_env.models.encoders import DEFAULT_ENCODER, SentenceEncoder
from geo_env.progress import Display
from geo_training.config import OptimizeConfig
from geo_training.pages.adviser import open_adviser
from geo_training.pages.inputs import Inputs, plain
from geo_training.pages.passages import Passage
from geo_training.pages.result import PassageResult
from geo_training.pages.revising import Draft, Reviser
from geo_training.world import World

_FACTS_A_PASSAGE = 5


class Reworded(NamedTuple):
    texts: dict[Passage, str]  # of those that changed
    passages: list[PassageResult]
    predicted_gain: float


class Reworder:
    def __init__(self, world: World[OptimizeConfig], run: Path | None, display: Display) -> None:
        self._config, self._display = world.config, display
        self.adviser = open_adviser(run, world.config.stop, world.cache)
        self.rewriter = world.rewriter()
        self.checker = FidelityChecker(world.config.fidelity or FidelitySettings(), world.cache)

    def reword(self, inputs: Inputs, facts: Sequence[str]) -> Reworded:
        """It may work `facts` in."""
        passages = inputs.page.passages
        if not passages:
            return Reworded({}, [], 0.0)
        drafts = self._drafts(inputs, facts)
        reviser = Reviser(self.adviser, self.rewriter, self.checker, self._config)
        for batch in self._display.batches(drafts, self._config.batch_of_tasks, "Rewriting"):
            reviser.revise(batch)
        pairs, lengths = (
            list(zip(passages, drafts, strict=True)),
            [p.end - p.start for p in passages],
        )
        return Reworded(
            {p: d.text for p, d in pairs if d.text != d.state.task.document},
            [
                PassageResult(
                    p.heading, d.state.task.query, d.state.task.document, d.text, d.attempts
                )
                for p, d in pairs
            ],
            float(np.average([draft.predicted_gain for draft in drafts], weights=lengths)),
        )

    def _drafts(self, inputs: Inputs, facts: Sequence[str]) -> list[Draft]:
        """A fact goes to its nearest passage that has room."""
        encoder, page = SentenceEncoder(DEFAULT_ENCODER, self.adviser.cache), inputs.page
        texts = [page.text[passage.start : passage.end] for passage in page.passages]
        vectors = encoder.encode(texts)
        nearest = (vectors @ encoder.encode(inputs.queries).T).argmax(axis=1)
        offered: list[list[str]] = [[] for _ in texts]
        for fact in facts:
            ranked = np.argsort(-(vectors @ encoder.encode([fact])[0]))
            roomy = (i for i in ranked if len(offered[i]) < _FACTS_A_PASSAGE)
            offered[next(roomy, ranked[0])].append(fact)
        asked = [(query, list(map(plain, rivals))) for query, rivals in inputs.rivals.items()]
        return [
            Draft(
                self.adviser.start(
                    f"passage-{i}", asked[nearest[i]][0], text, asked[nearest[i]][1]
                ),
                facts="\n".join(offered[i]),
                known="\n\n".join([page.passages[i].heading, *offered[i]]),
            )
            for i, text in enumerate(texts)
        ]
