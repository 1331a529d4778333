"""`geo optimize`: rewrite a real page, and invent no facts."""

from geo_training.pages.command import optimize
from geo_training.pages.report import print_result
from geo_training.pages.result import PageResult

__all__ = ["PageResult", "optimize", "print_result"]
