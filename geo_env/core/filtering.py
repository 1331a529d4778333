"""What is said when an engine's content filter refuses a task."""

from collections.abc import Sequence

from geo_env.errors import FilteredError, ModelError

_MOST_NAMED = 10


def named(task_ids: Sequence[str]) -> str:
    """Return the first few ids, and the number of the rest."""
    rest = len(task_ids) - _MOST_NAMED
    return ", ".join(task_ids[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def refused(query: str) -> FilteredError:
    """Return the error for a caller who needs this very query's share."""
    return FilteredError(
        f"The engine's content filter refused the prompt for {query!r}, so it has no share. "
        "Change the query or its sources, or use another engine."
    )


def all_refused(tasks: str) -> ModelError:
    """Return the error for when none of these tasks is left. No caller goes on past it."""
    return ModelError(
        f"The engine's content filter refused all {tasks}. Use other tasks or another engine. "
        "If you relax the provider's filter, use a new cache and output folder too, since they "
        "remember refusals."
    )
