"""Choose a back end for a model's settings, and share one loaded model between its users."""

from typing import Literal
from weakref import WeakValueDictionary

from pydantic import PositiveInt

from geo_env.errors import ConfigError
from geo_env.models.checkpoint import choose_device
from geo_env.models.interface import LanguageModel
from geo_env.settings import Settings

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


class ModelSettings(Settings):
    # A name on the Hub, or a folder.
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


_open_models: WeakValueDictionary[str, LanguageModel] = WeakValueDictionary()


def open_model(settings: ModelSettings) -> LanguageModel:
    """Weights are loaded on the first call that the cache cannot answer."""
    key = settings.model_dump_json(include=set(ModelSettings.model_fields))
    model = _open_models.get(key) or _build(settings)
    _open_models[key] = model
    return model


def _build(settings: ModelSettings) -> LanguageModel:
    if "://" in settings.model:
        raise ConfigError("Models run in-process. Give a Hub name or a folder, not a URL.")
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
