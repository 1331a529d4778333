"""Citations for a model that writes none: each sentence goes to the sources that support it."""

from collections.abc import Sequence
from itertools import pairwise

from geo_env.scoring import CitedSentence, split_sentences
from geo_env.terms import content_terms

MIN_SUPPORT = 0.25
NEAR_BEST = 0.85


class Attributor:
    """Support is the share of a sentence's content words and word pairs that a passage holds.

    A passage is two neighbouring sentences of a source, so a source gains nothing by being long.
    """

    def __init__(self, sources: Sequence[str]) -> None:
        self._passages = [_passages(source) for source in sources]

    def cite(self, sentence: str) -> CitedSentence:
        wanted = _grams(sentence)
        support = [
            max((len(wanted & passage) for passage in passages), default=0) / max(len(wanted), 1)
            for passages in self._passages
        ]
        needed = max(MIN_SUPPORT, NEAR_BEST * max(support))
        return CitedSentence(sentence, tuple(i for i, s in enumerate(support) if s >= needed))


def _passages(source: str) -> list[set[str]]:
    sentences = [_grams(sentence) for sentence in split_sentences(source)]
    return [first | second for first, second in pairwise(sentences)] or sentences


def _grams(text: str) -> set[str]:
    terms = content_terms(text)
    return {*terms, *map(" ".join, pairwise(terms))}
