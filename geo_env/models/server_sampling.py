"""The fields that make a server sample as the in-process back ends do: by temperature alone."""

from urllib.parse import urlsplit

from geo_env.models.server_connection import ListedModel
from geo_env.models.settings import ModelSettings

# By the owner that a server gives in its model list. These fill in what a request leaves out
# from the model's generation config, or from defaults of their own. Other servers may refuse
# a field that OpenAI's API lacks.
_BEYOND_TOP_P: dict[str | None, dict[str, float]] = {
    "vllm": {"top_k": -1, "min_p": 0, "repetition_penalty": 1},
    "sglang": {"top_k": -1, "min_p": 0, "repetition_penalty": 1},
    "llamacpp": {"top_k": 0, "min_p": 0, "repeat_penalty": 1},
}
_OLLAMA = "library"
_HOSTS_UNMOVED_BY_TOP_P = (
    ".api.openai.com",
    ".openai.azure.com",
    ".api.anthropic.com",
)


def plain_sampling(settings: ModelSettings, model: ListedModel) -> dict[str, float]:
    """What to add to every request. A model that takes no temperature takes none of it."""
    if settings.sampling == "server" or "temperature" in settings.omit:
        return {}
    fields = {"top_p": 1, **_BEYOND_TOP_P.get(model.owned_by, {})}
    return {name: value for name, value in fields.items() if name not in settings.extra_body}


def changes_replies(fields: dict[str, float], url: str, model: ListedModel) -> bool:
    """It does not where top_p is 1 anyway, or refused, so replies cached without it still hold."""
    host = f".{urlsplit(url).hostname}"
    return bool(fields) and not (
        model.owned_by == _OLLAMA or host.endswith(_HOSTS_UNMOVED_BY_TOP_P)
    )
