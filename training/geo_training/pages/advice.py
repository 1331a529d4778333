"""What a page lacks that its rivals have, and which of the owner's facts pay."""

from collections.abc import Sequence
from typing import NamedTuple

from geo_env.engines.calibrated.reading import stems
from geo_env.scoring import neutralise_citations
from geo_training.pages.contest import Contest

# Below so much of the answer, the reference model pays next to nothing for a sentence.
WORTHWHILE = 0.03
# A sentence makes a point of another's if it has this part of its words beyond the query's.
_SAME_POINT = 0.6
_FEWEST_WORDS = 3


class Point(NamedTuple):
    sentence: str
    rivals: list[int]  # those that make it; the sentence is the first one's
    gain: float


def new_words(text: str, query: str) -> set[str]:
    return stems(text).keys() - stems(query).keys()


def makes_point(words: set[str], other: set[str]) -> bool:
    return len(words & other) >= _SAME_POINT * len(words)


def missing_points(contest: Contest, page: Sequence[str]) -> list[Point]:
    """Rivals' sentences that no sentence of the page matches, with the likeliest used first."""
    query = contest.query
    own = [new_words(sentence, query) for sentence in page]
    found = []
    for rival, sentences in enumerate(contest.rivals):
        for sentence in sentences:
            words = new_words(sentence, query)
            if len(words) >= _FEWEST_WORDS and not any(makes_point(words, each) for each in own):
                found.append(
                    Point(sentence, [rival], contest.adding(sentence).share - contest.share)
                )
    points: list[Point] = []
    uses = contest.engine.uses(query, [neutralise_citations(point.sentence) for point in found])
    for _, point in sorted(zip(uses, found, strict=True), key=lambda pair: -pair[0]):
        words = new_words(point.sentence, query)
        same = next((p for p in points if makes_point(words, new_words(p.sentence, query))), None)
        if same is None:
            points.append(point)
        elif point.rivals[0] not in same.rivals:
            same.rivals.append(point.rivals[0])
    return [point for point in points if point.gain >= WORTHWHILE]


def gains_of(fact: str, contests: Sequence[Contest]) -> list[float]:
    return [contest.adding(fact).share - contest.share for contest in contests]


def paying_facts(facts: Sequence[str], contests: Sequence[Contest]) -> list[str]:
    """From the best down, each that still pays on some query once the better ones are in."""
    chosen = []
    for fact in sorted(facts, key=lambda fact: -max(gains_of(fact, contests))):
        gains = gains_of(fact, contests)
        if max(gains) >= WORTHWHILE and sum(gains) > 0:
            chosen.append(fact)
            contests = [contest.keeping(fact) for contest in contests]
    return chosen
