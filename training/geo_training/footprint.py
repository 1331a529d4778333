"""The least memory and disk that a model takes in this process, worked out from its config."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM
from transformers.utils import cached_file

from geo_agents.backbone import with_lora
from geo_agents.backbone_settings import BackboneSettings
from geo_agents.rewriters import SFTSettings
from geo_agents.rewriters.tuner import require_chat_template
from geo_env.models import ModelSettings
from geo_env.models.adapters import lineage
from geo_env.models.checkpoint import choose_device, loading, revision, weight_type
from geo_env.models.ctranslate2_conversion import converted_folder
from geo_env.models.networks import load_config
from geo_env.models.opening import backend_of

# In bytes. A LoRA weight is float32, and so are its gradient and AdamW's two moments.
_SAVED_LORA, _TUNED_LORA = 4, 16
_STORED, _QUANTISED = 2, 0.5


class Footprint(NamedTuple):
    """All in bytes. Activations are left out, since they depend on the texts."""

    device: torch.device
    memory: float
    # What is still to be downloaded or converted, by folder. All runs share it.
    shared_files: dict[Path, float]
    # What each run adds to its own folder.
    saved: float = 0
    # Whether a 16-bit type would halve the memory.
    is_float32: bool = False


def footprint(settings: ModelSettings | BackboneSettings) -> Footprint:
    """Of a model that generates, or of one that is tuned. No weights are read."""
    name, config = settings.model, load_config(settings.model)
    if isinstance(settings, SFTSettings):  # a benchmark would learn it only at that entrant's turn
        require_chat_template(name)
    with loading(name), torch.device("meta"):
        network = AutoModelForCausalLM.from_config(config)
    weights, quantised = network.num_parameters(), getattr(config, "quantization_config", None)
    files = _download(name, weights * (_QUANTISED if quantised else _STORED))
    device, tuned = choose_device(settings.device), isinstance(settings, BackboneSettings)
    width = _QUANTISED if quantised else weight_type(device, settings.dtype, tuned).itemsize
    if isinstance(settings, BackboneSettings):
        lora = _lora_weights(network, settings)
        memory = weights * width + lora * _TUNED_LORA
        return Footprint(device, memory, files, lora * _SAVED_LORA, width == 4)
    if backend_of(settings) != "ctranslate2":
        return Footprint(device, weights * width, files, is_float32=width == 4)
    if not (folder := converted_folder(revision(name))).exists():
        return Footprint(torch.device("cpu"), weights, files | {folder: weights})
    return Footprint(torch.device("cpu"), weights, {})


def _lora_weights(network: Any, settings: BackboneSettings) -> int:
    with torch.device("meta"):
        return sum(p.numel() for p in with_lora(network, settings).parameters() if p.requires_grad)


def _download(name: str, size: float) -> dict[Path, float]:
    if Path(base := lineage(name).base).is_dir():
        return {}
    folder = Path(cached_file(base, "config.json")).parent
    present = sum(path.stat().st_size for path in folder.iterdir() if path.is_file())
    return {folder: max(0, size - present)}
