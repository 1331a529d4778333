"""The three checks together, and what an environment does about a rewrite that fails them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from geo_env.fidelity.bertscore import BERTScore
from geo_env.fidelity.comparison import Facts, compare_facts
from geo_env.fidelity.entailment import Claim, doubtful_claims, dropped_claims
from geo_env.language import language
from geo_env.models.cache import CacheLocation, CallCache
from geo_env.models.encoders import DEFAULT_ENCODER, DEFAULT_ENTAILMENT, EntailmentModel
from geo_env.settings import Settings
from geo_env.terms import content_terms

# A word may come twice as often as in the original, and so many times more.
_SPARE_REPEATS = 8


class FidelitySettings(Settings):
    """The settings of the check that a rewrite keeps to the original's facts."""

    action: Literal["report", "penalise", "reject"] = "report"
    """What happens to an unfaithful rewrite. With `report` it is scored as usual. With `penalise`
    it loses `penalty` from its reward. With `reject` the text stays as it was, and no engine call
    is made.
    """
    penalty: NonNegativeFloat = 0.2
    """The share that `penalise` takes from the reward of each unfaithful rewrite."""
    allow_dropped: bool = False
    """Whether a rewrite may leave out facts and claims of the original. They are still listed."""
    entailment: str | None = DEFAULT_ENTAILMENT
    """The NLI cross-encoder that tests whether the original supports each new sentence. `null`
    turns that test off.
    """
    min_support: float = Field(default=0.5, gt=0, lt=1)
    """The probability of entailment that a sentence needs in order to count as supported."""
    bertscore: str | None = DEFAULT_ENCODER
    """The encoder that computes BERTScore, which is reported but decides nothing. `null` turns it
    off.
    """
    bertscore_layer: PositiveInt | None = None
    """The layer of that encoder that BERTScore reads. If unset, it is the last."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        if value is True or isinstance(value, str):
            value = {} if value is True else {"action": value}
        if isinstance(value, Mapping) and value.get("action") == "penalize":
            return {**value, "action": "penalise"}
        return value


FidelitySpec = FidelitySettings | Mapping[str, Any] | str
"""Anything that sets up the fidelity check: an action's name, or its settings."""


@dataclass(frozen=True)
class Fidelity:
    """What the fidelity check found when it compared a rewrite with its original."""

    faithful: bool
    """Whether the rewrite passed the check."""
    added: Facts
    """The facts that only the rewrite has."""
    dropped: Facts
    """The facts that only the original has."""
    claims: tuple[Claim, ...]
    """The statements that are doubtful or lost, each with its verdict."""
    bertscore: float | None
    """BERTScore-F1. It plays no part in `faithful`, as a changed number barely moves it."""

    @property
    def problems(self) -> list[str]:
        """A line of text for each fact and claim that the check found."""
        return [
            *(f"added {fact.kind}: {fact.text}" for fact in self.added),
            *(f"dropped {fact.kind}: {fact.text}" for fact in self.dropped),
            *(f"{claim.verdict}: {claim.text}" for claim in self.claims),
        ]


class FidelityChecker:
    """Checks whether a rewrite invents, changes or drops facts of its original."""

    def __init__(
        self, settings: FidelitySpec = "report", cache: CacheLocation | CallCache = None
    ) -> None:
        self.settings = chosen = FidelitySettings.parse(settings, "fidelity settings")
        calls = CallCache.at(cache)
        self._entailment = EntailmentModel(chosen.entailment, calls) if chosen.entailment else None
        self._bertscore = (
            BERTScore(chosen.bertscore, chosen.bertscore_layer, calls) if chosen.bertscore else None
        )

    def check(self, original: str, rewrite: str, known: str = "") -> Fidelity:
        """Compare a rewrite with its original. It may also use the true statements in `known`."""
        added, dropped = compare_facts(original, rewrite, known)
        evidence, settings = f"{original}\n\n{known}", self.settings
        claims = _stuffing(evidence, rewrite)
        if (before := language(original)) and language(rewrite) not in (before, None):
            claims += (Claim("translated", f"from {before} into {language(rewrite)}"),)
        if model := self._entailment:
            claims += doubtful_claims(evidence, rewrite, model, settings.min_support)
            gone = dropped_claims(original, rewrite, model, settings.min_support)
            claims += tuple(c for c in gone if not any(fact.text in c.text for fact in dropped))
        doubtful = [claim for claim in claims if claim.verdict != "dropped"]
        lost = bool(dropped) or len(doubtful) < len(claims)
        faithful = not (added or doubtful or (lost and not settings.allow_dropped))
        return Fidelity(faithful, added, dropped, claims, self.bertscore(original, rewrite))

    def bertscore(self, original: str, rewrite: str) -> float | None:
        """Return the BERTScore-F1 of two texts, or `None` if that is turned off."""
        return self._bertscore.f1(original, rewrite) if self._bertscore else None


def _stuffing(original: str, rewrite: str) -> tuple[Claim, ...]:
    before, after = Counter(content_terms(original)), Counter(content_terms(rewrite))
    excess = [(term, n) for term, n in after.most_common() if n > 2 * before[term] + _SPARE_REPEATS]
    return tuple(Claim("repeated", f"{term!r}, {count} times") for term, count in excess[:1])
