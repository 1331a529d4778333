"""The sentences of a rewrite that the original does not bear out, and those that it has lost."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from geo_env.fidelity.facts import words
from geo_env.models.encoders import EntailmentModel
from geo_env.scoring import split_sentences
from geo_env.terms import content_terms

# A small model reads a short premise best, so a claim meets its nearest so many sentences.
_PREMISE_SENTENCES = (1, 2, 4)
_CLAIM_WORDS = 3
# A word in more sentences than this does not help to find the right one.
_COMMON = 200
# A sentence that keeps more of its words than this has not been dropped.
_KEPT_WORDS = 0.6
_ASKS = re.compile(
    r"\W*(?:(?:so|but|and)\W+)?(?:wh(?:at|o|om|ose|ich|en|ere|y)|how|is|are|was|were|do|does|did|can|could|should|will|would|has|have)\b",
    re.IGNORECASE,
)
_POINTS_AHEAD = frozenset(
    content_terms("here follow following follows below steps tips ways points")
)
_FRAMING_WORDS = 2  # beyond the original's, that a heading may have


@dataclass(frozen=True)
class Claim:
    """A statement that the fidelity check objects to, with the reason as its `verdict`."""

    verdict: Literal["contradicted", "unsupported", "dropped", "repeated", "translated"]
    text: str
    support: float = 0.0
    """The highest probability of entailment that was found for it."""


def doubtful_claims(
    evidence: str, rewrite: str, model: EntailmentModel, min_support: float
) -> tuple[Claim, ...]:
    known = set(content_terms(evidence))
    claims = (claim for claim in split_sentences(rewrite) if not _only_frames(claim, known))
    return tuple(_not_entailed(claims, evidence, model, min_support))


def dropped_claims(
    original: str, rewrite: str, model: EntailmentModel, min_support: float
) -> tuple[Claim, ...]:
    kept, known, missing = set(content_terms(rewrite)), set(content_terms(original)), []
    for claim in split_sentences(original):
        terms = set(content_terms(claim))
        if len(terms & kept) < _KEPT_WORDS * len(terms) and not _only_frames(claim, known):
            missing.append(claim)
    lost = _not_entailed(missing, rewrite, model, min_support)
    return tuple(Claim("dropped", claim.text, claim.support) for claim in lost)


def _only_frames(sentence: str, known: set[str]) -> bool:
    """A real question, or a line that leads to a list. Its last mark alone proves nothing."""
    terms = set(content_terms(sentence))
    asks = sentence.endswith("?") and _ASKS.match(sentence)
    leads = sentence.endswith(":") and terms & _POINTS_AHEAD
    return bool(asks or leads) and len(terms - known - _POINTS_AHEAD) <= _FRAMING_WORDS


def _not_entailed(
    claims: Iterable[str], evidence: str, model: EntailmentModel, min_support: float
) -> Iterator[Claim]:
    sentences = split_sentences(evidence)
    verbatim = {tuple(words(sentence)) for sentence in sentences}
    index: defaultdict[str, list[int]] = defaultdict(list)
    for position, sentence in enumerate(sentences):
        for term in set(content_terms(sentence)):
            index[term].append(position)
    for claim in dict.fromkeys(claims):
        asserts = len(words(claim)) >= _CLAIM_WORDS or len(content_terms(claim)) >= _CLAIM_WORDS
        if asserts and tuple(words(claim)) not in verbatim:
            ranked = _nearest(claim, index, len(sentences))
            premises = [
                " ".join(sentences[i] for i in sorted(ranked[:n])) for n in _PREMISE_SENTENCES
            ]
            yield from filter(None, [_judge(claim, premises, model, min_support)])


def _nearest(claim: str, index: dict[str, list[int]], count: int) -> list[int]:
    """By shared rare words, and then by lying next to the best."""
    scores: Counter[int] = Counter()
    for term in dict.fromkeys(content_terms(claim)):
        if len(holders := index.get(term, ())) <= _COMMON:
            scores.update(dict.fromkeys(holders, _COMMON // max(1, len(holders))))
    ranked = [position for position, _ in scores.most_common(max(_PREMISE_SENTENCES))] or [0]
    beside = (ranked[0] + step for step in (-1, 1, -2, 2, -3, 3))
    return [i for i in dict.fromkeys([*ranked, *beside]) if 0 <= i < count]


def _judge(
    claim: str, premises: Sequence[str], model: EntailmentModel, min_support: float
) -> Claim | None:
    seen = []
    for premise in dict.fromkeys(premises):
        seen.append(model.judge(premise, claim))
        if seen[-1]["entailment"] >= min_support:
            return None
    reversed_ = seen[0].get("contradiction", 0) > 0.5
    support = max(chances["entailment"] for chances in seen)
    return Claim("contradicted" if reversed_ else "unsupported", claim, support)
