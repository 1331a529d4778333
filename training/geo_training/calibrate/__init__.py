"""`geo calibrate`, and fitting the calibrated engine. The manual is docs/guides/engines.md."""

from geo_training.calibrate.command import Calibration, calibrate

__all__ = ["Calibration", "calibrate"]
