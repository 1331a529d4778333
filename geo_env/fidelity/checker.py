"""The three checks together, and what an environment does about a rewrite that fails them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from geo_env.fidelity.bertscore import BERTScore
from geo_env.fidelity.comparison import Facts, compare_facts
from geo_env.fidelity.entailment import Claim, doubtful_claims
from geo_env.models.cache import CacheLocation, CallCache
from geo_env.models.encoders import DEFAULT_ENCODER, DEFAULT_ENTAILMENT, EntailmentModel
from geo_env.settings import Settings


class FidelitySettings(Settings):
    action: Literal["report", "penalise", "reject"] = "report"
    # A share, taken from the reward of each unfaithful rewrite.
    penalty: NonNegativeFloat = 0.2
    # Whether a rewrite may leave out facts of the original.
    allow_dropped: bool = False
    # None switches a model off.
    entailment: str | None = DEFAULT_ENTAILMENT
    min_support: float = Field(default=0.5, gt=0, lt=1)
    bertscore: str | None = DEFAULT_ENCODER
    bertscore_layer: PositiveInt | None = None  # None is the last

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        if value is True or isinstance(value, str):
            value = {} if value is True else {"action": value}
        if isinstance(value, Mapping) and value.get("action") == "penalize":
            return {**value, "action": "penalise"}
        return value


FidelitySpec = FidelitySettings | Mapping[str, Any] | str


@dataclass(frozen=True)
class Fidelity:
    """BERTScore plays no part in `faithful`: one changed number barely moves it."""

    faithful: bool
    added: Facts
    dropped: Facts
    claims: tuple[Claim, ...]
    bertscore: float | None

    @property
    def problems(self) -> list[str]:
        return [
            *(f"added {fact.kind}: {fact.text}" for fact in self.added),
            *(f"dropped {fact.kind}: {fact.text}" for fact in self.dropped),
            *(f"{claim.verdict}: {claim.text}" for claim in self.claims),
        ]


class FidelityChecker:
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
        """`known` holds further true statements, which the rewrite may use."""
        added, dropped = compare_facts(original, rewrite, known)
        claims: tuple[Claim, ...] = ()
        if self._entailment:
            evidence = f"{original}\n\n{known}"
            claims = doubtful_claims(evidence, rewrite, self._entailment, self.settings.min_support)
        faithful = not (added or claims or (dropped and not self.settings.allow_dropped))
        return Fidelity(faithful, added, dropped, claims, self.bertscore(original, rewrite))

    def bertscore(self, original: str, rewrite: str) -> float | None:
        return self._bertscore.f1(original, rewrite) if self._bertscore else None
