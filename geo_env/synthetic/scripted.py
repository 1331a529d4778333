"""A synthetic world with known preferences, which depend on the task.

The rewriter stamps a document with the strategy's traits. The engine pays for an assertive tone
on legal queries and a simple one on cooking queries, and for a bullet list on both. No seed
writes a bullet list, so evolution has something to find.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from geo_env import State, Strategy, Task
from geo_env.engines import Answer, EngineRequest
from geo_env.rewriting import Rewrite, RewriteRequest
from geo_env.scoring import CitedSentence

SUBJECTS = {
    "law": "lease will patent divorce lawsuit visa permit contract deed loan fine trust",
    "cooking": "bread soup rice pasta salad curry cake stew fish eggs beans pie",
}
PREFERENCES = {
    "law": {"ASSERTIVE": 0.2, "SIMPLE": -0.1, "BULLETS": 0.15},
    "cooking": {"ASSERTIVE": -0.1, "SIMPLE": 0.2, "BULLETS": 0.15},
}


def make_tasks() -> list[Task]:
    """24 tasks, of law and cooking by turns."""
    tasks: list[Task] = []
    for subjects in zip(*map(str.split, SUBJECTS.values()), strict=True):
        for topic, subject in zip(SUBJECTS, subjects, strict=True):
            sources = tuple(f"Page {n} on {topic} tells of {subject}." for n in range(5))
            tasks.append(Task(f"{topic}-{subject}", f"{topic} {subject}", sources, len(tasks) % 5))
    return tasks


def traits(strategy: Strategy) -> list[str]:
    genotype = strategy.genotype
    present = {
        "ASSERTIVE": genotype.tone.assertive,
        "SIMPLE": genotype.tone.simple,
        "BULLETS": genotype.format.output_schema == "bullets",
    }
    return [name for name, on in present.items() if on]


def true_gain(task: Task, strategy: Strategy) -> float:
    return sum(PREFERENCES[task.query.split()[0]][name] for name in traits(strategy))


class Rewriter:
    name = "scripted rewriter"

    def rewrite(self, requests: Sequence[RewriteRequest]) -> list[Rewrite]:
        return [Rewrite(" ".join([r.document, "EDITED", *traits(r.strategy)])) for r in requests]


class SigningRewriter(Rewriter):
    """No two strategies write the same text."""

    def rewrite(self, requests: Sequence[RewriteRequest]) -> list[Rewrite]:
        signed = zip(super().rewrite(requests), requests, strict=True)
        return [Rewrite(f"{rewrite.text} {r.strategy.name}") for rewrite, r in signed]


class Engine:
    """One sentence for each source, with as many words as it deserves."""

    name = "scripted engine"
    default_samples = 2

    def __init__(self, noise: float = 0.0) -> None:
        self.noise = noise
        self.requests: list[EngineRequest] = []

    def answer(self, requests: Sequence[EngineRequest]) -> list[list[Answer]]:
        self.requests += requests
        rngs = [np.random.default_rng(request.seed) for request in requests]
        return [
            [self._answer(request, rng) for _ in range(request.samples)]
            for request, rng in zip(requests, rngs, strict=True)
        ]

    def _answer(self, request: EngineRequest, rng: np.random.Generator) -> Answer:
        """Under the word metric, a stamped source's share is 0.2 plus its true gain."""
        liked = PREFERENCES[request.query.split()[0]]
        weights = []
        for source in request.sources:
            share = 0.2 + sum(liked.get(word, 0) for word in set(source.split()))
            weights.append(4 * share / (1 - share) * np.exp(self.noise * rng.normal()))
        return Answer(
            tuple(CitedSentence("word " * round(40 * w), (i,)) for i, w in enumerate(weights))
        )


def noisy_engine() -> Engine:
    return Engine(noise=0.1)


def realistic_engine() -> Engine:
    """Two calls on one text differ by about as much as a small generative engine's."""
    return Engine(noise=1.0)


class Critic:
    """It knows the truth about tasks whose ids begin with their topic."""

    def predict(
        self, states: Sequence[State], strategies: Sequence[Strategy]
    ) -> NDArray[np.float64]:
        def gain(state: State, strategy: Strategy) -> float:
            liked = PREFERENCES[state.task.id.split("-")[0]]
            had = {name for earlier in state.applied for name in traits(earlier)}
            return sum(liked[name] for name in set(traits(strategy)) - had)

        return np.array([[gain(state, s) for s in strategies] for state in states], float)
