"""What optimizing a page found: the content of result.json. Shares run from 0 to 1."""

from dataclasses import dataclass, field, replace
from typing import Literal

from geo_training.results.statistics import Estimate

Verdict = Literal["better", "no_better", "unmeasured", "unchanged"]

_VERDICTS: dict[Verdict, str] = {
    "better": "The new page is cited more.",
    "no_better": "The new page is no better than the original, so the original is kept.",
    "unmeasured": "The page is changed, but not measured: that needs rivals.",
    "unchanged": "No rewrite was accepted, so the original is kept.",
}
_NO_FACT_PAYS = "None of the facts is predicted to pay, so the original is kept."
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

    def undone(self) -> "PassageResult":
        problems = ["the page was no better with it"]
        attempts = [
            replace(a, kept=False, problems=problems) if a.kept else a for a in self.attempts
        ]
        return replace(self, after=self.before, attempts=attempts)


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
    predicted: bool = False  # by a calibrated engine, and so without intervals

    @property
    def is_better(self) -> bool:
        gain = self.overall.gain
        return gain.mean > 0 if self.predicted else gain.sign > 0


@dataclass(frozen=True)
class AddedFact:
    fact: str
    heading: str
    after: str  # the last words before it


@dataclass(frozen=True)
class PageResult:
    page: str
    queries: list[str]
    verdict: Verdict
    text: str  # the page to publish: the original, unless the verdict is better or unmeasured
    rewriter: str  # empty if nothing was reworded
    critic_trained_for: str
    # The critic's, as a mean over the passages by length. It is no measurement.
    predicted_gain: float
    measurement: Measurement | None
    bertscore: float | None
    passages: list[PassageResult]
    added: list[AddedFact] = field(default_factory=list)

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for passage in self.passages for attempt in passage.attempts]

    @property
    def gain(self) -> float:
        """Of the page that is handed back, where that is known."""
        better = self.measurement if self.verdict == "better" else None
        return better.overall.gain.mean if better else 0.0

    @property
    def conclusion(self) -> str:
        if self.verdict == "better" and self.measurement and self.measurement.predicted:
            return "The new page is predicted to be cited more."
        if self.attempts or self.added:
            return _VERDICTS[self.verdict]
        return _UNTRIED if self.rewriter else _NO_FACT_PAYS

    @property
    def strategies(self) -> list[str]:
        return list(dict.fromkeys(attempt.strategy for attempt in self.attempts if attempt.kept))
