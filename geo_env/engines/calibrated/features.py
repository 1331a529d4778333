"""A task's sources as rows of numbers: one row for each term of each sentence."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from geo_env.engines.calibrated.reading import Array, Reading, stems


class Source(NamedTuple):
    """What is known of one source without its rivals."""

    sentences: list[str]
    alone: Array  # a row for each sentence
    vectors: Array
    # For each term of each sentence.
    terms: list[str]
    owners: Any
    own: Array


class Rows(NamedTuple):
    features: Any
    # A term that a source says twice counts once, so each of its rows has half the weight.
    weights: Any
    sources: Any
    sentences: Any  # counted over all sources


def describe(query: str, sentences: list[str], readings: Sequence[Reading]) -> Source:
    asked, counts = stems(query), np.array([len(reading.terms) for reading in readings], int)
    terms = [term for reading in readings for term in reading.terms]
    owners = np.repeat(np.arange(len(readings)), counts)
    use = np.array([value for reading in readings for value in reading.term_use])
    echoed = np.array([term in asked for term in terms], float)
    own = np.column_stack([use / 2, echoed, [any(map(str.isdigit, term)) for term in terms]])
    new = counts - np.bincount(owners, echoed, len(readings))
    columns = [
        [reading.use / 2 for reading in readings],
        np.log1p(new) - 2,
        1 - new / counts.clip(1),
        [sentence.endswith("?") for sentence in sentences],
        np.log1p(np.bincount(owners, (1 - echoed) / (1 + np.exp(-use)), len(readings))),
    ]
    vectors = np.array([reading.vector for reading in readings], np.float32)
    return Source(sentences, np.column_stack(columns), vectors, terms, owners, own)


def compare(sources: Sequence[Source]) -> Rows:
    """Each row also says how its term and its sentence stand among the other sources."""
    count, numbers = len(sources), dict[str, int]()
    term = np.array([numbers.setdefault(t, len(numbers)) for s in sources for t in s.terms], int)
    firsts = np.cumsum([0, *(len(source.sentences) for source in sources)])
    source_of = np.repeat(np.arange(count), np.diff(firsts))
    sentence = np.concatenate([s.owners + n for s, n in zip(sources, firsts, strict=False)])
    source, own = source_of[sentence], np.concatenate([s.own for s in sources])
    alone, others = (
        np.concatenate([s.alone for s in sources]),
        source_of[:, None] != np.arange(count),
    )

    held, promise = np.zeros((2, len(numbers), count))
    np.add.at(held, (term, source), 1)
    chance = 1 / (1 + np.exp(-2 * own[:, 0]))
    np.maximum.at(promise, (term, source), chance)
    elsewhere = (held[term] > 0) * others[sentence]
    covered = np.zeros((len(alone), count))
    np.add.at(covered, sentence, elsewhere * (1 - own[:, 1:2]))
    covered /= np.exp(alone[:, 1:2] + 2)

    filled = [(n, s) for n, s in enumerate(sources) if s.sentences]
    vectors, alike = np.concatenate([s.vectors for _, s in filled]), np.zeros_like(covered)
    for n, each in filled:
        alike[:, n] = (vectors @ each.vectors.T).max(axis=1).clip(0) * others[:, n]
    # A median, so that no one source can move the bar for the others.
    bar = np.median([each.alone[:, 0].max() for _, each in filled])
    mass = np.log1p(
        (promise * (1 - np.bincount(term, own[:, 1], len(numbers)).clip(0, 1))[:, None]).sum(axis=0)
    )
    said = Counter(text for each in sources for text in each.sentences)
    rivals = max(1, count - 1)
    of_sentence = [
        alone,
        alone[:, 0] - bar,
        covered.max(axis=1),
        [said[text] > 1 for each in sources for text in each.sentences],
        covered.sum(axis=1) / rivals,
        alike.max(axis=1),
        alike.sum(axis=1) / rivals,
        source_of / rivals,
        source_of == 0,
        mass[source_of] - np.median(mass),
    ]
    of_term = [
        own,
        elsewhere.sum(axis=1) / rivals,
        (promise[term] * elsewhere).max(axis=1),
        (promise[term] * elsewhere).sum(axis=1) / rivals,
        elsewhere.any(axis=1),
    ]
    features = np.column_stack([np.column_stack(of_sentence)[sentence], *of_term])
    return Rows(
        features.astype(np.float32), (1 / held[term, source]).astype(np.float32), source, sentence
    )
