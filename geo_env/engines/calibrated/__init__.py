"""An engine that predicts a large model's shares. The manual is docs/guides/engines.md."""

from geo_env.engines.calibrated.engine import CalibratedEngine, CalibratedSettings
from geo_env.engines.calibrated.model import CalibratedModel

__all__ = ["CalibratedEngine", "CalibratedModel", "CalibratedSettings"]
