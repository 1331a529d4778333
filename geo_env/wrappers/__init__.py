"""The same TensorBoard curves for every agent. The manual is `docs/guides/training.md`."""

from geo_env.wrappers.curves import RegretCurves, growth_exponent
from geo_env.wrappers.regret import RegretLogger, VectorRegretLogger

__all__ = ["RegretCurves", "RegretLogger", "VectorRegretLogger", "growth_exponent"]
