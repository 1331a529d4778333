"""Convert a language model, or an adapter with its base, to CTranslate2's format in int8."""

import math
from pathlib import Path
from typing import Any

import torch
from ctranslate2.converters.transformers import _MODEL_LOADERS, TransformersConverter

from geo_env.models.adapters import lineage
from geo_env.models.cache import default_cache_folder
from geo_env.models.networks import load_config, load_network, load_tokenizer


def longest_context(name: str) -> float:
    """The most tokens that CTranslate2 reads rightly with this model, or 0 if it cannot run it.

    It knows no hybrid attention. Past a sliding window that all layers share, as in Mistral 7B
    and Phi-3, it gives other replies than the model would, or crashes.
    """
    config = load_config(name)
    if type(config).__name__ not in _MODEL_LOADERS:
        return 0
    text = config.get_text_config()
    window = None if getattr(text, "layer_types", None) else getattr(text, "sliding_window", None)
    return window if window and window < text.max_position_embeddings else math.inf


def converted_folder(revision: str) -> Path:
    """Where the conversion of that revision of a model is kept."""
    return default_cache_folder() / "ctranslate2-int8" / revision


def convert(name: str, folder: Path) -> None:
    """Write the converted model to `folder`, in place of what is there."""
    converter = _AdapterConverter if lineage(name).adapters else TransformersConverter
    converter(name).convert(str(folder), None, "int8", force=True)


class _AdapterConverter(TransformersConverter):  # type: ignore[misc]
    """Merges in float32, so that the update is in the weights before they are rounded."""

    def __init__(self, name: str) -> None:
        super().__init__(lineage(name).base)
        self._name = name

    def load_model(self, *_: Any, **__: Any) -> Any:
        return load_network(self._name, torch.float32, torch.device("cpu")).merge_and_unload()

    def load_tokenizer(self, *_: Any, **__: Any) -> Any:
        return load_tokenizer(self._name)
