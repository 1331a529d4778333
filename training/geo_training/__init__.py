"""Runs: configuration, training, evaluation, their results, and the `geo` command."""

from typing import TYPE_CHECKING

from geo_env.forwarding import forwarding, keep_modules
from geo_training import released

if TYPE_CHECKING:
    from geo_training.pages import audit, optimize
else:
    # So that --help is quick.
    __getattr__ = forwarding(__name__, {"geo_training.pages": "audit optimize"})
keep_modules(released.MODULES)

__all__ = ["audit", "optimize"]
