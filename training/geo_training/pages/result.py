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
    """What `optimize` made of one page."""

    page: str
    queries: list[str]
    verdict: Verdict
    """The outcome, which is `better`, `no_better`, `unmeasured` or `unchanged`."""
    text: str
    """The page to publish. It is the original, unless the verdict is `better` or `unmeasured`."""
    rewriter: str
    """The rewriter's name, or an empty string if nothing was reworded."""
    critic_trained_for: str
    predicted_gain: float
    """The critic's prediction, as a mean over the passages by length. It is no measurement."""
    measurement: Measurement | None
    bertscore: float | None
    passages: list[PassageResult]
    added: list[AddedFact] = field(default_factory=list)

    @property
    def attempts(self) -> list[Attempt]:
        """All the rewrites that were tried, on all passages."""
        return [attempt for passage in self.passages for attempt in passage.attempts]

    @property
    def gain(self) -> float:
        """The gain of the page that is handed back, or 0 unless the verdict is `better`."""
        better = self.measurement if self.verdict == "better" else None
        return better.overall.gain.mean if better else 0.0

    @property
    def conclusion(self) -> str:
        """The verdict in words, as the report states it."""
        if self.verdict == "better" and self.measurement and self.measurement.predicted:
            return "The new page is predicted to be cited more."
        if self.attempts or self.added:
            return _VERDICTS[self.verdict]
        return _UNTRIED if self.rewriter else _NO_FACT_PAYS

    @property
    def strategies(self) -> list[str]:
        """The names of the strategies whose rewrites were accepted."""
        return list(dict.fromkeys(attempt.strategy for attempt in self.attempts if attempt.kept))
