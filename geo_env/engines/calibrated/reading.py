"""What the encoder makes of one sentence for one query. It depends on no other sentence."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geo_env.models.int8_encoder import Int8CrossEncoder
from geo_env.scoring import split_sentences
from geo_env.terms import placed_terms

Array = NDArray[np.float32]
Weights = Mapping[str, Any]

# A longer sentence is read clause by clause, so that joining sentences changes little.
_MOST_WORDS = 45
_CLAUSE_END = re.compile(r"[,;:]$")
_STEM = 6


class Reading(NamedTuple):
    use: float  # the log-odds that an answer uses the sentence
    terms: Sequence[str]
    term_use: Sequence[float]  # the same for each term
    vector: Sequence[float]  # of unit length


def passages(source: str) -> list[str]:
    """Its sentences, each once."""
    pieces = []
    for sentence in split_sentences(source):
        words = sentence.split()
        while len(words) > _MOST_WORDS:
            ends = [n for n in range(12, _MOST_WORDS - 6) if _CLAUSE_END.search(words[n - 1])]
            cut = min(ends, key=lambda n: abs(n - 24), default=30)
            pieces.append(words[:cut])
            words = words[cut:]
        pieces.append(words)
    return list(dict.fromkeys(map(" ".join, pieces)))


def stems(text: str) -> dict[str, int]:
    """Each content word, cut short so that its forms match, and where it first stands."""
    found: dict[str, int] = {}
    for term, start in placed_terms(text):
        found.setdefault(term[:_STEM] if term.isalpha() else term, start)
    return found


class States(NamedTuple):
    terms: list[str]  # those that the encoder had room for
    of_terms: Array
    whole: Array  # the first token's state, and the mean of the sentence's


class SentenceStates:
    def __init__(self, encoder: str) -> None:
        self.encoder, self._network = encoder, Int8CrossEncoder(encoder)
        self.revision = self._network.revision

    def __call__(self, query: str, sentences: Sequence[str]) -> list[States]:
        found = []
        for text, (states, starts) in zip(
            sentences, self._network.encode(query, sentences), strict=True
        ):
            terms = {
                t: start for t, start in stems(text).items() if start <= starts.max(initial=-1)
            }
            tokens = np.searchsorted(starts, list(terms.values()), side="right")
            mean = states[1:].mean(axis=0) if len(starts) else states[0]
            found.append(States(list(terms), states[tokens], np.concatenate([states[0], mean])))
        return found


def probe(weights: Weights, terms: Any, sentences: Any, owners: Any) -> tuple[Any, Any]:
    """The use of terms and of sentences. It works on NumPy's arrays and on torch's."""
    whole = (sentences @ weights["probe.sentence"] + weights["probe.sentence_bias"]).clip(0)
    inner = terms @ weights["probe.term"] + (whole @ weights["probe.context"])[owners]
    hidden = (inner + weights["probe.term_bias"]).clip(0)
    term_bias, sentence_bias = weights["probe.biases"]
    return hidden @ weights["probe.term_out"] + term_bias, whole @ weights[
        "probe.sentence_out"
    ] + sentence_bias


def read(weights: Weights, states: States) -> Reading:
    terms, of_terms, whole = states
    term_use, use = probe(weights, of_terms, whole[None], np.zeros(len(terms), int))
    vector = (whole[len(whole) // 2 :] - weights["probe.centre"]) @ weights["probe.axes"]
    numbers = (term_use, vector / max(float(np.linalg.norm(vector)), 1e-6))
    term_use, vector = (values.astype(float).round(3).tolist() for values in numbers)
    return Reading(round(float(use[0]), 3), terms, term_use, vector)
