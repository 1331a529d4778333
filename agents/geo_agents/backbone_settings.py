"""Apart from the backbone, so that reading a config loads no torch."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from geo_env.settings import Settings


class BackboneSettings(Settings):
    """The settings of a language model that is tuned with LoRA."""

    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    """The language model that is tuned, as a name on the Hub or a folder."""
    device: str = "auto"
    """Where the model runs: `auto`, `cpu`, `mps` or `cuda:N`."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """The type of the frozen weights: `auto`, `float32` or `bfloat16`. The last is several times
    faster on a CPU that has instructions for it.
    """
    gradient_checkpointing: bool = False
    """Whether to compute each layer again for its gradient, which takes far less memory and more
    time.
    """
    lora_rank: PositiveInt = 16
    """The rank of the LoRA matrices, which go on peft's default layers for the model."""
    lora_alpha: PositiveFloat = 32
    """LoRA's scaling factor. The update is multiplied by this number over the rank."""
    lora_dropout: float = Field(default=0.05, ge=0, lt=1)
    """The dropout rate in the LoRA layers."""
    learning_rate: PositiveFloat = 1e-3
    """The learning rate of the AdamW optimizer."""
    max_gradient_norm: PositiveFloat = 1.0
    """A gradient with a larger norm is scaled down to this one."""
