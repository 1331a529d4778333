"""Synthetic worlds with a small generative engine's noise, in which every true gain is known.

A world is its own rewriter and engine. Each trait of a genotype moves the target's expected share:
most by little, a quarter by several points, and goals and tones differently for each topic. Long
prompts cost, and gains level off.

- `steady` is just that.
- `switching` draws its preferences anew at `switch()`.
- `interacting` has weaker traits, and pairs of traits that count only together.

Two calls on one text differ by about 20 points. On top of that a rewrite has luck of its own, and
a task its own response to being rewritten at all, of about 10 points each.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from geo_env import Genotype, Strategy, Task
from geo_env.engines import Answer, EngineRequest
from geo_env.hashing import derive_seed
from geo_env.rewriting import Rewrite, RewriteRequest
from geo_env.surrogate.basis import Array
from geo_env.terms import content_terms

KINDS = ("steady", "switching", "interacting")
TOPICS = ("law", "cooking", "travel", "health")
_CEILING = 0.4
_FREE_TRAITS, _COST_OF_A_TRAIT = 4, 0.01
# Of the Beta distributions of an answer's share and of a rewrite's.
_ANSWER_CONCENTRATION, _REWRITE_CONCENTRATION = 1.0, 19.0


class World:
    default_samples = 4

    def __init__(self, kind: str, seed: int, tasks: int = 400) -> None:
        self.name, self.kind, self.seed = f"synthetic {kind} world", kind, seed
        self.switch_after: int | None = None
        self.calls = 0
        rng = np.random.default_rng([seed, KINDS.index(kind)])
        self._topics = np.arange(tasks) % len(TOPICS)
        self._untouched = rng.beta(5, 20, tasks)
        self._response = rng.normal(0, 0.1, tasks)
        self.tasks = [_task(n, TOPICS[topic]) for n, topic in enumerate(self._topics)]
        self._rewrites: dict[str, RewriteRequest] = {}
        self._effects: dict[object, Array] = {}
        self._draws: dict[object, list[float]] = {}

    @property
    def era(self) -> int:
        return int(self.switch_after is not None and self.calls > self.switch_after)

    def switch(self, after_calls: int) -> None:
        self.switch_after = after_calls

    def true_gains(self, tasks: Sequence[Task], strategy: Strategy) -> Any:
        """The expected gain of one rewrite, for each task."""
        numbers = [int(task.id) for task in tasks]
        return self._expected(numbers, strategy) - self._untouched[numbers]

    def rewrite(self, requests: Sequence[RewriteRequest]) -> list[Rewrite]:
        texts = [f"{r.document} Draft {r.strategy.id} {r.seed}." for r in requests]
        self._rewrites.update(zip(texts, requests, strict=True))
        return [Rewrite(text) for text in texts]

    def answer(self, requests: Sequence[EngineRequest]) -> list[list[Answer]]:
        return [self._answer(request) for request in requests]

    def _answer(self, request: EngineRequest) -> list[Answer]:
        self.calls += 1
        text, number = request.sources[0], int(request.query.split()[-1])
        share = self._untouched[number]
        if rewrite := self._rewrites.get(text):
            expected = self._expected(number, rewrite.strategy)
            share = _beta(np.random.default_rng(rewrite.seed), expected, _REWRITE_CONCENTRATION)
        rng = np.random.default_rng(derive_seed(request.seed, text))
        return [*map(_scored, _beta(rng, share, _ANSWER_CONCENTRATION, request.samples).tolist())]

    def _expected(self, numbers: int | list[int], strategy: Strategy) -> Any:
        key = self.era, strategy.id
        if key not in self._effects:
            self._effects[key] = self._effect(_traits(strategy.genotype))
        effect = self._effects[key][self._topics[numbers]]
        return np.clip(self._untouched[numbers] + self._response[numbers] + effect, 0.02, 0.95)

    def _effect(self, traits: Sequence[str]) -> Array:
        """By topic."""
        total = np.zeros(len(TOPICS)) - _COST_OF_A_TRAIT * max(0, len(traits) - _FREE_TRAITS)
        strength = 0.5 if self.kind == "interacting" else 1.0
        for trait in traits:
            chance, general, *by_topic = self._draw(trait)
            if trait.startswith("instruction.goal"):
                total += 0.03 + strength * 0.04 * general
            else:
                total += strength * (0.05 if chance < 0.25 else 0.01) * general
            if trait.startswith(("instruction.goal", "tone")):
                total += 0.03 * np.array(by_topic)
        for pair in combinations(traits, 2) if self.kind == "interacting" else ():
            chance, general, *_ = self._draw(*pair)
            total += 0.08 * general if chance < 0.1 else 0.0
        return _CEILING * np.tanh(total / _CEILING)

    def _draw(self, *traits: str) -> list[float]:
        """A uniform number and five normal ones, always the same for these traits in an era."""
        key = self.era, traits
        if key not in self._draws:
            rng = np.random.default_rng(derive_seed(self.kind, self.seed, *key))
            self._draws[key] = [rng.random(), *rng.normal(size=1 + len(TOPICS))]
        return self._draws[key]


class WordEncoder:
    """A sum of random word vectors, in place of a sentence encoder that would take hours."""

    def encode(self, texts: Sequence[str]) -> Any:
        sums = np.array([sum(map(_word_vector, content_terms(text))) for text in texts])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


@cache
def _word_vector(word: str) -> Array:
    return np.random.default_rng(derive_seed(word)).normal(size=96)


def _task(number: int, topic: str) -> Task:
    sources = tuple(f"Page {page} on {topic} tells of subject{number}." for page in "abcde")
    return Task(str(number), f"{topic} {topic} question {number}", sources, 0)


def _traits(genotype: Genotype) -> list[str]:
    """Not `Genotype.traits`, which racing reads: the worlds must not move with an agent."""
    genes = genotype.model_dump(exclude_defaults=True, exclude={"strategy_type"})
    return sorted(
        f"{gene}.{field}={item}"
        for gene, fields in genes.items()
        for field, value in fields.items()
        for item in (value if isinstance(value, tuple) else [value])
    )


def _beta(
    rng: np.random.Generator, mean: float, concentration: float, size: int | None = None
) -> Any:
    mean = np.clip(mean, 1e-4, 1 - 1e-4)
    return rng.beta(mean * concentration, (1 - mean) * concentration, size)


def _scored(share: float) -> Answer:
    """An answer that has a share and no words, since counting them would take most of the time."""
    return Answer((), shares=(share, *[(1 - share) / 4] * 4))
