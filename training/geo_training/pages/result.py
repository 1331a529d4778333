"""What optimizing a page found: the content of result.json. Shares run from 0 to 1."""

from dataclasses import dataclass
from typing import Literal

from geo_training.results.statistics import Estimate

Verdict = Literal["better", "no_better", "unmeasured", "unchanged"]

_VERDICTS: dict[Verdict, str] = {
    "better": "The rewritten page is cited more.",
    "no_better": "The rewrite is no better than the original, so the original is kept.",
    "unmeasured": "The page is rewritten, but not measured: that needs rivals.",
    "unchanged": "No rewrite was accepted, so the original is kept.",
}
_UNTRIED = (
    "The critic expects no strategy to gain, so the original is kept. To try all the same, set "
    "stop=fixed."
)


@dataclass(frozen=True)
class Attempt:
    strategy: str
    kept: bool
    problems: list[str]
    text: str


@dataclass(frozen=True)
class PassageResult:
    heading: str
    query: str
    before: str
    after: str
    attempts: list[Attempt]


@dataclass(frozen=True)
class Shares:
    before: Estimate
    after: Estimate
    gain: Estimate


@dataclass(frozen=True)
class Sentence:
    text: str
    cites_page: bool
    cites_rivals: list[int]  # counted from 1


@dataclass(frozen=True)
class QueryResult:
    query: str
    shares: Shares
    answer_before: list[Sentence]
    answer_after: list[Sentence]


@dataclass(frozen=True)
class Measurement:
    engine: str
    metric: str
    rivals: int
    calls: int  # for each query and text
    samples: int
    trimmed: bool
    uncited_rate: float
    overall: Shares
    queries: list[QueryResult]


@dataclass(frozen=True)
class PageResult:
    page: str
    queries: list[str]
    verdict: Verdict
    text: str  # the page to publish: the original, unless the verdict is better or unmeasured
    rewriter: str
    critic_trained_for: str
    # The critic's, as a mean over the passages by length. It is no measurement.
    predicted_gain: float
    measurement: Measurement | None
    bertscore: float | None
    passages: list[PassageResult]

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for passage in self.passages for attempt in passage.attempts]

    @property
    def conclusion(self) -> str:
        return _VERDICTS[self.verdict] if self.attempts else _UNTRIED

    @property
    def strategies(self) -> list[str]:
        return list(dict.fromkeys(attempt.strategy for attempt in self.attempts if attempt.kept))
