"""Choose a back end for a model's settings, and share one loaded model between its users."""

import math
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from geo_env.errors import ConfigError
from geo_env.hashing import fingerprint
from geo_env.models.checkpoint import choose_device, revision
from geo_env.models.interface import LanguageModel
from geo_env.models.settings import ModelSettings, is_server_url

if TYPE_CHECKING:
    from geo_env.models.local import LocalModel

_IN_PROCESS = {"model", "backend", "device", "context_length", "batch_size", "workers", "vllm"}
_IN_PROCESS |= {"dtype"}

_open_models: WeakValueDictionary[str, "LocalModel"] = WeakValueDictionary()


def open_model(settings: ModelSettings) -> LanguageModel:
    """Return the back end that runs the model of these settings.

    Weights are loaded on the first call that the cache cannot answer.
    """
    if is_server_url(settings.model):
        from geo_env.models.server_backend import ServerModel

        # Never shared: the key, or the model behind the URL, may have changed since.
        return ServerModel(settings)
    # A folder may have been trained further since its model was opened.
    key = sharing_key(settings) + (
        revision(settings.model) if Path(settings.model).is_dir() else ""
    )
    if not (model := _open_models.get(key)):
        model = _build(settings)
        # So a pickle's model is shared too, and suits the devices of the machine that loads it.
        model.recipe = open_model, (settings,)
        _open_models[key] = model
    return model


def sharing_key(settings: ModelSettings) -> str:
    """Settings with the same key share one loaded model."""
    return fingerprint(settings.model_dump(include=_IN_PROCESS))


def backend_of(settings: ModelSettings) -> str:
    """The back end that runs a model in this process, with "auto" resolved."""
    if settings.backend == "ctranslate2" and settings.device not in ("auto", "cpu"):
        raise ConfigError("The ctranslate2 back end runs on the CPU. Use backend: transformers.")
    if settings.backend != "auto":
        return settings.backend
    if choose_device(settings.device).type != "cpu" or settings.dtype != "auto":
        return "transformers"
    from geo_env.models.ctranslate2_conversion import longest_context

    suits = longest_context(settings.model) >= (settings.context_length or math.inf)
    return "ctranslate2" if suits else "transformers"


def _build(settings: ModelSettings) -> "LocalModel":
    name, context, backend = settings.model, settings.context_length, backend_of(settings)
    if backend == "vllm":
        from geo_env.models.vllm_backend import VLLMModel

        return VLLMModel(name, context, settings.vllm)
    if backend == "ctranslate2":
        from geo_env.models.ctranslate2_backend import CTranslate2Model

        return CTranslate2Model(name, context, settings.workers, settings.batch_size or 1)
    from geo_env.models.transformers_backend import TransformersModel

    device = choose_device(settings.device)
    return TransformersModel(name, context, device, settings.batch_size or 4, settings.dtype)
