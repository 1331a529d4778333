"""Apart from the backbone, so that reading a config loads no torch."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from geo_env.settings import Settings


class BackboneSettings(Settings):
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    device: str = "auto"
    # Of the frozen weights. bfloat16 is several times faster on a CPU that computes in it.
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    # Compute each layer again for its gradient, which takes far less memory and more time.
    gradient_checkpointing: bool = False
    lora_rank: PositiveInt = 16
    lora_alpha: PositiveFloat = 32
    lora_dropout: float = Field(default=0.05, ge=0, lt=1)
    learning_rate: PositiveFloat = 1e-3
    max_gradient_norm: PositiveFloat = 1.0
