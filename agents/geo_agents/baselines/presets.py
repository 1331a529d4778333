"""The baselines' settings on GEO-Edit-v0, as benchmarks/tune_edit_agents.py chose them."""

from typing import Any

EDIT_PRESETS: dict[str, dict[str, Any]] = {}
