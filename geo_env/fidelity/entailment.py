"""The sentences of a rewrite that the original does not bear out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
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


@dataclass(frozen=True)
class Claim:
    verdict: Literal["contradicted", "unsupported"]
    text: str
    support: float  # the best probability of entailment


def doubtful_claims(
    evidence: str, rewrite: str, model: EntailmentModel, min_support: float
) -> tuple[Claim, ...]:
    sentences = split_sentences(evidence)
    verbatim = {tuple(words(sentence)) for sentence in sentences}
    index: defaultdict[str, list[int]] = defaultdict(list)
    for position, sentence in enumerate(sentences):
        for term in set(content_terms(sentence)):
            index[term].append(position)
    found = []
    for claim in dict.fromkeys(split_sentences(rewrite)):
        asserts = len(words(claim)) >= _CLAIM_WORDS or len(content_terms(claim)) >= _CLAIM_WORDS
        if asserts and not claim.endswith(("?", ":")) and tuple(words(claim)) not in verbatim:
            ranked = _nearest(claim, index, len(sentences))
            premises = [
                " ".join(sentences[i] for i in sorted(ranked[:n])) for n in _PREMISE_SENTENCES
            ]
            found.append(_judge(claim, premises, model, min_support))
    return tuple(filter(None, found))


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
