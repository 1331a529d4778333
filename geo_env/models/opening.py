"""Choose a back end for a model's settings, and share one loaded model between its users."""

import os
import re
from typing import Any, Literal, Self
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from pydantic import (
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from geo_env.errors import ConfigError
from geo_env.models.checkpoint import choose_device
from geo_env.models.interface import LanguageModel
from geo_env.settings import Settings

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_OWN_FIELDS = {"model", "messages", "n", "seed", "stream", "temperature"}


def is_server_url(model: Any) -> bool:
    return isinstance(model, str) and model.lower().startswith(("http://", "https://"))


class ModelSettings(Settings):
    model_config = ConfigDict(hide_input_in_errors=True)  # it may be a misplaced key

    # A name on the Hub, a folder, or the URL of an OpenAI-compatible server.
    model: str = DEFAULT_MODEL
    # "auto" is CTranslate2 on a CPU, and transformers elsewhere.
    backend: Literal["auto", "ctranslate2", "transformers"] = "auto"
    device: str = "auto"
    # Use less of the context than the model has.
    context_length: PositiveInt | None = None
    # Requests decoded together: by default 4 with transformers, and 1 with CTranslate2, where
    # more makes a reply depend on its neighbours.
    batch_size: PositiveInt | None = None
    # CTranslate2: processes, by default one a core, up to four.
    workers: PositiveInt | None = None

    # The rest is for servers. The model's name there, needed unless the server lists just one.
    served_model: str | None = None
    # The environment variable that holds the key. Without it no key is sent.
    api_key_env: str | None = None
    # Requests under way at once.
    concurrency: PositiveInt = 32
    # Seconds to wait for a reply, and further attempts after a fault that may pass.
    timeout: PositiveFloat = 300
    retries: NonNegativeInt = 6
    # The most samples to ask for in one request, for servers that refuse a larger `n`.
    max_n: PositiveInt | None = None
    # Hosted reasoning models want the other name for the limit, and refuse some fields.
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    omit: tuple[Literal["max_tokens", "seed", "temperature"], ...] = ()
    # Added to every reply's limit, since reasoning counts against it.
    reasoning_tokens: NonNegativeInt = 0
    # More fields for every request, such as reasoning_effort.
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    # Fail when the server reports fewer tokens than a prompt can have.
    detect_cut_prompts: bool = True

    @field_validator("model")
    @classmethod
    def _check_url(cls, model: str) -> str:
        if "://" not in model:
            return model
        if re.search("[@?#]", model):
            raise ValueError(
                "a URL may hold no credentials, query or fragment; put the key in an environment "
                "variable, and name that in api_key_env"
            )
        try:
            parts = urlsplit(model)
            valid = is_server_url(model) and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise ValueError("write a server's URL like http://127.0.0.1:8000/v1")
        return model

    @field_validator("api_key_env")
    @classmethod
    def _refuse_a_key(cls, name: str | None) -> str | None:
        if name is None or re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) or name in os.environ:
            return name
        raise ValueError("give the name of an environment variable, like MY_API_KEY, not the key")

    @field_validator("extra_body")
    @classmethod
    def _refuse_own_fields(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(_OWN_FIELDS & set(body)):
            raise ValueError(f"remove {', '.join(taken)}, which each request sets for itself")
        return body

    @model_validator(mode="after")
    def _require_a_url(self) -> Self:
        if (self.served_model or self.api_key_env) and not is_server_url(self.model):
            raise ValueError("served_model and api_key_env need the server's URL as model")
        return self


_open_models: WeakValueDictionary[str, LanguageModel] = WeakValueDictionary()


def open_model(settings: ModelSettings) -> LanguageModel:
    """Weights are loaded on the first call that the cache cannot answer."""
    if is_server_url(settings.model):
        from geo_env.models.server_backend import ServerModel

        # Never shared: the key, or the model behind the URL, may have changed since.
        return ServerModel(settings)
    key = settings.model_dump_json(include=set(ModelSettings.model_fields))
    model = _open_models.get(key) or _build(settings)
    _open_models[key] = model
    return model


def _build(settings: ModelSettings) -> LanguageModel:
    forced = settings.backend == "ctranslate2"
    if forced and settings.device not in ("auto", "cpu"):
        raise ConfigError("The ctranslate2 back end runs on the CPU. Use backend: transformers.")
    device = choose_device(settings.device)
    if forced or (settings.backend == "auto" and device.type == "cpu"):
        from geo_env.models.ctranslate2_backend import CTranslate2Model

        return CTranslate2Model(
            settings.model, settings.context_length, settings.workers, settings.batch_size or 1
        )
    from geo_env.models.transformers_backend import TransformersModel

    return TransformersModel(
        settings.model, settings.context_length, device, settings.batch_size or 4
    )
