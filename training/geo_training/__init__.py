"""Runs: configuration, the training stages, tracking and the `geo` command."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from geo_training.optimizing import optimize

__all__ = ["optimize"]


def __getattr__(name: str) -> Any:
    """Late, since it imports torch and `geo --help` should be quick."""
    if name != "optimize":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from geo_training.optimizing import optimize

    return optimize
