"""Compare the settings that work began with to those that it would go on with."""

from typing import Any

from geo_env.models.settings import VLLM_PACING

# These decide no result, and an error may have asked the user to change them.
MAY_CHANGE = VLLM_PACING | {
    "api_key_env",
    "cache",
    "concurrency",
    "detect_cut_prompts",
    "device",
    "max_paid_calls",
    "max_paid_tokens",
    "retries",
    "timeout",
    "workers",
}


def differences(before: Any, after: Any, *place: str) -> str:
    """A line for each setting that differs and matters, or nothing."""
    if isinstance(before, dict) and isinstance(after, dict):
        keys = (key for key in before | after if key not in MAY_CHANGE)
        return "".join(differences(before.get(key), after.get(key), *place, key) for key in keys)
    return "" if before == after else f"\n  {'.'.join(place)} was {before!r}, and is now {after!r}"


def decisive(settings: Any) -> Any:
    """The settings without those that may change."""
    if not isinstance(settings, dict):
        return settings
    return {key: decisive(value) for key, value in settings.items() if key not in MAY_CHANGE}
