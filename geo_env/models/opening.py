"""Choose a back end for a model's settings, and share one loaded model between its users."""

from weakref import WeakValueDictionary

from geo_env.errors import ConfigError
from geo_env.hashing import fingerprint
from geo_env.models.checkpoint import choose_device
from geo_env.models.interface import LanguageModel
from geo_env.models.settings import ModelSettings, is_server_url

_IN_PROCESS = {"model", "backend", "device", "context_length", "batch_size", "workers", "vllm"}

_open_models: WeakValueDictionary[str, LanguageModel] = WeakValueDictionary()


def open_model(settings: ModelSettings) -> LanguageModel:
    """Weights are loaded on the first call that the cache cannot answer."""
    if is_server_url(settings.model):
        from geo_env.models.server_backend import ServerModel

        # Never shared: the key, or the model behind the URL, may have changed since.
        return ServerModel(settings)
    key = fingerprint(settings.model_dump(include=_IN_PROCESS))
    model = _open_models.get(key) or _build(settings)
    _open_models[key] = model
    return model


def _build(settings: ModelSettings) -> LanguageModel:
    if settings.backend == "vllm":
        from geo_env.models.vllm_backend import VLLMModel

        return VLLMModel(settings.model, settings.context_length, settings.vllm)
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
