"""Work that began with a server's own sampling keeps it, so that it never mixes two kinds."""

import logging
from typing import Any, TypeVar, cast

from geo_env.models.settings import ModelSettings, is_server_url
from geo_env.settings import Settings

log = logging.getLogger(__name__)

Group = TypeVar("Group")


def with_sampling_of(stored: Any, settings: Group) -> Group:
    """`settings`, with `sampling: server` for each server that the `stored` values used so.

    Values stored before that setting existed left the sampling to every server.
    """
    if not isinstance(stored, dict):
        return settings
    found: Any = settings
    if isinstance(settings, ModelSettings):
        same = is_server_url(settings.model) and stored.get("model") == settings.model
        if same and stored.get("sampling", "server") == "server":
            found = settings.model_copy(update={"sampling": "server"})
    elif isinstance(settings, Settings | dict):
        parts = dict(settings)
        kept = {name: with_sampling_of(stored.get(name), part) for name, part in parts.items()}
        if changed := {name: part for name, part in kept.items() if part is not parts[name]}:
            found = (
                settings.model_copy(update=changed)
                if isinstance(settings, Settings)
                else parts | changed
            )
    return cast(Group, found)


def as_begun(stored: Any, settings: Group, place: object) -> Group:
    """The same, with a warning if that changes a setting."""
    if (found := with_sampling_of(stored, settings)) != settings:
        log.warning(
            "%s began with its server's own sampling, and goes on with it. For sampling by "
            "temperature alone, change --out.",
            place,
        )
    return found


def sets_sampling(settings: Settings) -> bool:
    """Whether `sampling` sets these settings apart from the same ones before it existed."""
    return (
        isinstance(settings, ModelSettings)
        and is_server_url(settings.model)
        and settings.sampling == "plain"
    )
