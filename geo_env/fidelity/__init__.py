"""Whether a rewrite still says what the original said."""

from geo_env.fidelity.checker import Fidelity, FidelityChecker, FidelitySettings, FidelitySpec
from geo_env.fidelity.comparison import compare_facts
from geo_env.fidelity.entailment import Claim
from geo_env.fidelity.facts import Fact

__all__ = [
    "Claim",
    "Fact",
    "Fidelity",
    "FidelityChecker",
    "FidelitySettings",
    "FidelitySpec",
    "compare_facts",
]
