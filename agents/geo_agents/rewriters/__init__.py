"""The paper's baselines that learn how to rewrite, and not which strategy to choose."""

from typing import TYPE_CHECKING

from geo_agents.rewriters.autogeo import AutoGEOSettings, learn_rules, rule_strategy
from geo_agents.rewriters.sft import SFT_STYLES, SFTSettings, best_rewrites
from geo_env.forwarding import forwarding

if TYPE_CHECKING:
    from geo_agents.rewriters.tuner import FineTuner
else:
    __getattr__ = forwarding(__name__, {"geo_agents.rewriters.tuner": "FineTuner"})

__all__ = [
    "SFT_STYLES",
    "AutoGEOSettings",
    "FineTuner",
    "SFTSettings",
    "best_rewrites",
    "learn_rules",
    "rule_strategy",
]
