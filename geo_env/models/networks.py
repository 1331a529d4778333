"""Load a language model's config, tokenizer and weights, from a whole model or an adapter."""

import gc
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.utils import cached_file

from geo_env.errors import ModelError
from geo_env.models.adapters import base_remedy, lineage
from geo_env.models.checkpoint import loading

_TOKENIZER, _GENERATION = "tokenizer_config.json", "generation_config.json"


def load_config(name: str) -> Any:
    """The config of the model, or of an adapter's base."""
    with loading(name):
        return AutoConfig.from_pretrained(lineage(name).base)


def load_tokenizer(name: str) -> Any:
    """An adapter that was saved without a tokenizer has its base's."""
    with loading(name):
        return AutoTokenizer.from_pretrained(lineage(name).holder(_TOKENIZER))


def declared_end_tokens(name: str) -> tuple[set[int], set[int]]:
    """The ids that the model's config lists as ends, and those that its generation config does."""

    def listed(config: Any) -> set[int]:
        ids = config.eos_token_id
        return set(ids if isinstance(ids, list) else [ids]) - {None}

    usual = listed(GenerationConfig.from_model_config(load_config(name).get_text_config()))
    holder = lineage(name).holder(_GENERATION)
    with loading(name):
        # Many models have none, but one that cannot be fetched is an error.
        if not cached_file(holder, _GENERATION, _raise_exceptions_for_missing_entries=False):
            return usual, set()
        return usual, listed(GenerationConfig.from_pretrained(holder))


def load_network(name: str, dtype: torch.dtype, device: torch.device) -> Any:
    """The model on `device`, or a PeftModel for an adapter.

    An adapter is not merged, since 16-bit weights would round a short tuning away.
    """
    gc.collect()  # a network that is no longer used holds its memory in reference cycles
    found = lineage(name)
    with loading(name):
        try:
            network = AutoModelForCausalLM.from_pretrained(
                found.base, dtype=dtype, device_map=device
            )
        except torch.OutOfMemoryError as error:
            raise ModelError(
                f"{name} does not fit on {device}. Choose another device, a smaller dtype or a "
                "smaller model."
            ) from error
    if found.holder(_TOKENIZER) != found.base:
        tokens = len(load_tokenizer(name))  # a trainer may have added some
        if tokens > network.get_input_embeddings().num_embeddings:
            network.resize_token_embeddings(tokens, mean_resizing=False)
    for number, folder in enumerate(found.adapters):
        network = _with_stored_adapter(network, folder, f"stored_{number}")
    return network.eval()


def with_adapter(network: Any, config: Any, name: str) -> Any:
    """A PeftModel in which a new adapter acts beside those that are there. Only it can learn."""
    import peft

    if not isinstance(network, peft.PeftModel):
        return peft.PeftModel(network, config, name)
    network.add_adapter(name, config)
    network.base_model.set_adapter(list(network.peft_config))
    for label, parameter in network.named_parameters():
        parameter.requires_grad_(name in label.split("."))
    return network


def _with_stored_adapter(network: Any, folder: Path, name: str) -> Any:
    import peft

    misfit = f"The adapter {folder} is damaged, or does not fit its base"
    # TRL tunes a model that also reads images whole, and here only its text part is loaded.
    whole = any(label.endswith("language_model") for label, _ in network.named_modules())
    renamed = None if whole else {r"^model\.language_model\.": "model."}
    try:
        network = with_adapter(network, peft.LoraConfig.from_pretrained(str(folder)), name)
        loaded = network.load_adapter(str(folder), name, torch_device="cpu", key_mapping=renamed)
    except (OSError, KeyError, RuntimeError, TypeError, ValueError, SafetensorError) as error:
        cause = "\n".join(str(error).splitlines()[:2])
        raise ModelError(f"{misfit}: {cause}\n{base_remedy(folder)}") from error
    if loaded.missing_keys:  # PEFT would go on with the untuned layers
        raise ModelError(f"{misfit}: it lacks {loaded.missing_keys[0]}. {base_remedy(folder)}")
    return network
