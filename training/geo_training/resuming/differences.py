"""Compare the settings that work began with to those that it would go on with."""

from typing import Any

from geo_env.models.settings import VLLM_PACING, ModelSettings
from geo_env.settings import Settings
from geo_training.resuming.sampling import sets_sampling

# These decide no result, and an error may have asked the user to change them.
MAY_CHANGE = VLLM_PACING | {
    "api_key_env",
    "cache",
    "check_capacity",
    "concurrency",
    "detect_cut_prompts",
    "device",
    "gradient_checkpointing",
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


def decisive(settings: Settings) -> dict[str, Any]:
    """Those that matter and are not at their defaults, so that a new setting changes no name."""
    found = {}
    for name, dumped in _without_free(settings.model_dump(mode="json")).items():
        value, declared = dict(settings)[name], type(settings).model_fields.get(name)
        default = declared.get_default(call_default_factory=True) if declared else ...
        if not isinstance(value, Settings):
            if value != default:
                found[name] = dumped
        elif (group := decisive(value)) or type(value) is not type(default):
            found[name] = group
    if isinstance(settings, ModelSettings):
        # The older names belong to work under a server's own sampling.
        found.pop("sampling", None)
        found |= {"sampling": settings.sampling} if sets_sampling(settings) else {}
    return found


def _without_free(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    return {key: _without_free(value) for key, value in values.items() if key not in MAY_CHANGE}
