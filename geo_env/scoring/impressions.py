"""The three impression scores of GEO-Bench, as shares of an answer (Eq. 15-18)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from geo_env.errors import ConfigError
from geo_env.scoring.citations import MAX_SOURCES, CitedSentence, check_n_sources, parse_answer
from geo_env.scoring.sentences import count_words

Metric = Literal["word", "pos", "overall"]
"""The ways to measure a share: by cited words, by their position, or by both."""
Uncited = Literal["zero", "uniform"]
"""What the sources get of an answer that cites nothing: zero, or an even split."""


@dataclass(frozen=True)
class Impressions:
    """The sources' shares of one answer, under each metric. If it cites any, they sum to 1."""

    word: tuple[float, ...]
    """The shares by the number of words in the sentences that cite each source (Eq. 16)."""
    pos: tuple[float, ...]
    """The shares by how early those sentences come (Eq. 17)."""
    overall: tuple[float, ...]
    """The shares by both words and position (Eq. 18)."""
    cited: bool
    """Whether the answer cites any source."""

    def among(self, n_sources: int, uncited: Uncited) -> "Impressions":
        """Return these impressions, filled up to a share for each of `n_sources` sources."""
        check_n_sources(n_sources)
        if uncited not in get_args(Uncited):
            raise ConfigError(f"uncited is {uncited!r}. Use 'zero' or 'uniform'.")
        if len(self.word) > n_sources:
            raise ConfigError(
                f"A sentence cites source {len(self.word) - 1}, but n_sources is {n_sources}. "
                f"Number the sources from 0 to {n_sources - 1}."
            )
        filling = 1 / n_sources if uncited == "uniform" and not self.cited else 0.0
        rest = (filling,) * (n_sources - len(self.word))
        return Impressions(self.word + rest, self.pos + rest, self.overall + rest, self.cited)


def impressions(answer: str, n_sources: int, uncited: Uncited = "zero") -> Impressions:
    """Score an answer that cites `n_sources` sources with 1-based markers such as `[2]`.

    An answer that cites nothing gives each source 0, or 1/n with `uncited="uniform"`.
    """
    return score_sentences(parse_answer(answer, n_sources), n_sources, uncited)


def score_sentences(
    sentences: Sequence[CitedSentence], n_sources: int, uncited: Uncited = "zero"
) -> Impressions:
    """Return each source's share of an answer that is already split into sentences.

    This is Eq. 16-18, normalised over the sources. Uncited sentences still take up a position.
    """
    return score_cited(sentences).among(n_sources, uncited)


def score_cited(sentences: Sequence[CitedSentence]) -> Impressions:
    """The shares of the sources up to the last one that is cited."""
    cited = [source for sentence in sentences for source in sentence.sources]
    if not cited:
        return Impressions((), (), (), cited=False)
    if not 0 <= min(cited) <= max(cited) < MAX_SOURCES:
        raise ConfigError(
            f"Sentences cite sources {min(cited)} to {max(cited)}. Number the sources from 0."
        )
    n_sources = max(cited) + 1
    words = [count_words(sentence.text) if sentence.sources else 0 for sentence in sentences]
    if not any(words):  # "No [1]." has no word, yet source 1 gave the whole answer.
        words = [1] * len(sentences)
    decay = [_position_weight(i, len(sentences)) for i in range(len(sentences))]
    both = [count * weight for count, weight in zip(words, decay, strict=True)]
    return Impressions(
        word=_shares(sentences, words, n_sources),
        pos=_shares(sentences, decay, n_sources),
        overall=_shares(sentences, both, n_sources),
        cited=True,
    )


def _position_weight(i: int, length: int) -> float:
    """Eq. 15."""
    return math.exp(-i / (length - 1)) if length > 1 else 1.0


def _shares(
    sentences: Sequence[CitedSentence], values: Sequence[float], n_sources: int
) -> tuple[float, ...]:
    """Divide each sentence's value among its sources, and scale the totals to sum to 1."""
    scores = [0.0] * n_sources
    for sentence, value in zip(sentences, values, strict=True):
        cited = set(sentence.sources)
        for source in cited:
            scores[source] += value / len(cited)
    total = sum(scores)
    return tuple(score / total for score in scores)
