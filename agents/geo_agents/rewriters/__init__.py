"""The paper's baselines that learn how to rewrite, and not which strategy to choose."""

from geo_agents.rewriters.autogeo import AutoGEOSettings, learn_rules, rule_strategy
from geo_agents.rewriters.sft import SFT_STYLES, FineTuner, SFTSettings, best_rewrites

__all__ = [
    "SFT_STYLES",
    "AutoGEOSettings",
    "FineTuner",
    "SFTSettings",
    "best_rewrites",
    "learn_rules",
    "rule_strategy",
]
