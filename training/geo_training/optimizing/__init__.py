"""`geo optimize`: rewrite a real page, and invent no facts."""

from geo_training.optimizing.command import optimize
from geo_training.optimizing.report import print_result
from geo_training.optimizing.result import PageResult

__all__ = ["PageResult", "optimize", "print_result"]
