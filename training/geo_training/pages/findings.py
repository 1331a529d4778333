"""What an audit found: the content of audit.json. Shares run from 0 to 1."""

from dataclasses import dataclass

from geo_training.pages.advice import WORTHWHILE
from geo_training.pages.result import Measurement

_ACTIONS = 3


@dataclass(frozen=True)
class Earner:
    text: str
    share: float


@dataclass(frozen=True)
class MissingPoint:
    sentence: str  # a rival's, which is never put into the page
    rivals: list[str]
    gain: float


@dataclass(frozen=True)
class QueryAudit:
    """Without rivals there is no `share`, and the sentences divide the page's own among them."""

    query: str
    share: float | None
    rivals: list[Earner]
    sentences: list[Earner]  # those that the engine reads, from the best down
    missing: list[MissingPoint]
    share_with_facts: float | None


@dataclass(frozen=True)
class FactAdvice:
    fact: str
    gains: list[float]  # alone, for each query; without rivals, against the page as it is
    pays: bool  # beside the better facts
    # It belongs after this block of the page, which has this heading and ends with these words.
    block: int | None
    heading: str
    after: str


@dataclass(frozen=True)
class ShadedBlock:
    kind: str
    sentences: list[Earner]  # each with the most that it earns on any query


@dataclass(frozen=True)
class Action:
    advice: str
    quotation: str
    query: str
    gain: float | None


@dataclass(frozen=True)
class Audit:
    """What `audit` found out about one page."""

    page: str
    text: str
    """The text that was read from the page."""
    engine: str
    language: str | None
    queries: list[QueryAudit]
    """For each query, the page's share and the points that it lacks."""
    facts: list[FactAdvice]
    """For each of your facts, what it gains and where it belongs."""
    blocks: list[ShadedBlock]
    measurement: Measurement | None = None
    """What your own engine gave the page as it is, and with the facts that pay."""

    @property
    def potential(self) -> float:
        """How much the page could gain, as a mean over the queries.

        For each query it takes the facts' gain, or that of the best missing point if that is more.
        """
        gains = [
            max([(q.share_with_facts or 0) - (q.share or 0), *(p.gain for p in q.missing)])
            for q in self.queries
        ]
        return sum(gains) / len(gains)

    @property
    def actions(self) -> list[Action]:
        """The few things most worth doing: first your facts, then each query's missing points."""
        found = []
        for fact in (fact for fact in self.facts if fact.pays):
            gain, query = max(zip(fact.gains, self.queries, strict=True), key=lambda pair: pair[0])
            place = f" under “{fact.heading}”" if fact.heading else ""
            known = None if query.share is None else gain
            found.append(Action(f"Add your fact{place}", fact.fact, query.query, known))
        by_rank = [
            (rank, -point.gain, point, query.query)
            for query in self.queries
            for rank, point in enumerate(query.missing)
        ]
        for _, _, point, asked in sorted(by_rank, key=lambda row: row[:2]):
            if all(point.sentence != action.quotation for action in found):
                advice = f"Cover this point of {point.rivals[0]} with a fact of your own"
                found.append(Action(advice, point.sentence, asked, point.gain))
        return found[:_ACTIONS]

    @property
    def limits(self) -> list[str]:
        """Sentences that warn the reader of what this audit cannot say."""
        alone = [query.query for query in self.queries if query.share is None]
        sentences = {
            "Without rivals there is no share, no gain and no missing point. Save a few pages "
            "that a search finds, and give them with --rival.": alone,
            "This page is not in English, and the engine was fitted on English. Its figures may "
            "mean little here.": self.language not in ("en", None),
            f"There is nothing to gain: no fact and no rival's point is predicted to add "
            f"{100 * WORTHWHILE:.0f} points.": not alone and not self.actions,
        }
        return [sentence for sentence, applies in sentences.items() if applies]


def standing(query: QueryAudit) -> str:
    if query.share is None:
        return "No rivals to compare with"
    ahead, count = sum(rival.share > query.share for rival in query.rivals), len(query.rivals)
    return f"{ahead} of {count} rival{'s' * (count > 1)} ahead of you" if ahead else "You lead"
