"""Which language model to use, and how to run or reach it."""

import os
import re
from typing import Any, Literal, Self
from urllib.parse import urlsplit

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

from geo_env.settings import Settings

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
"""The small language model that is the default engine and rewriter."""

# Arguments of vllm.LLM that only decide how fast replies come.
VLLM_PACING = {
    "distributed_executor_backend",
    "enable_prefix_caching",
    "enforce_eager",
    "gpu_memory_utilization",
    "kv_cache_memory_bytes",
    "max_num_batched_tokens",
    "max_num_seqs",
    "pipeline_parallel_size",
    "tensor_parallel_size",
}

_URL_WITHOUT_SCHEME = re.compile(
    r"""(https?[:/]/?(?!/)|https?//|//)?([^/@]+@)?  # a mistyped scheme, and credentials
    (   ([\w.-]+:\d+ | localhost | \d+(\.\d+){3} | \[[\da-f:]+\](:\d+)?) ([/?]|$)
    |   [\w-]+(\.[\w-]+)*\.[a-z]{2,}/([^/]+/)*v\d+(beta)?([/?]|$)  # as in api.example.com/v1
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_OWN_FIELDS = {"model", "messages", "n", "seed", "stream", "temperature"}
_NOT_FOR_VLLM = {
    "hf_token": "put the token in HF_TOKEN, so that it is not saved with the settings",
    "max_model_len": "set context_length",
    "model": "set model",
}


def is_server_url(model: Any) -> bool:
    return isinstance(model, str) and model.strip().lower().startswith(("http://", "https://"))


class ModelSettings(Settings):
    """The settings of a language model, whether it runs in process or on a server."""

    model_config = ConfigDict(hide_input_in_errors=True)  # it may be a misplaced key

    model: str = DEFAULT_MODEL
    """A name on the Hugging Face Hub, a folder, or the URL of an OpenAI-compatible server."""
    backend: Literal["auto", "ctranslate2", "transformers", "vllm"] = "auto"
    """The library that runs the model: `ctranslate2`, `transformers` or `vllm`. With `auto` it is
    CTranslate2 (in int8) on a CPU, and transformers elsewhere.
    """
    device: str = "auto"
    """Where the model runs: `auto`, `cpu`, `mps` or `cuda:N`."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """The type of the weights with transformers: `float32`, `bfloat16` or `float16`. With `auto` it
    is float32, or on CUDA the GPU's own 16-bit type.
    """
    context_length: PositiveInt | None = None
    """The most tokens in a prompt and its reply. Set it to use less than the model has. If neither
    you nor a server states it, 4096 is assumed there, with a warning.
    """
    batch_size: PositiveInt | None = None
    """The number of requests that are decoded together. If unset, it is 4 with transformers and 1
    with CTranslate2, where a larger batch makes a reply depend on its neighbours.
    """
    workers: PositiveInt | None = None
    """The number of CTranslate2 processes, each with a copy of the weights. If unset, there is one
    for each core, up to four.
    """
    vllm: dict[str, JsonValue] = Field(default_factory=dict)
    """More arguments for `vllm.LLM`, such as `tensor_parallel_size`."""

    served_model: str | None = None
    """The model's name on the server. It is needed unless the server lists exactly one model."""
    api_key_env: str | None = None
    """The name of the environment variable that holds the API key. Without it, no key is sent."""
    concurrency: PositiveInt = 32
    """The most requests that are under way at once. The engine and the rewriter each have their own
    limit.
    """
    timeout: PositiveFloat = 300
    """The number of seconds to wait for a reply."""
    retries: NonNegativeInt = 6
    """How many more times a request is tried after a fault that may pass."""
    max_n: PositiveInt | None = None
    """The most samples to ask for in one request, for servers that refuse a larger `n`. The rest
    follow in further requests.
    """
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    """The name under which the limit on a reply is sent. Hosted reasoning models want
    `max_completion_tokens`.
    """
    omit: tuple[Literal["max_tokens", "seed", "temperature"], ...] = ()
    """The fields that are not sent, for models that refuse them: any of `max_tokens`, `seed` and
    `temperature`.
    """
    sampling: Literal["plain", "server"] = "plain"
    """With `plain`, the server is told to sample by temperature alone, as local models do. With
    `server`, it keeps its own `top_p`, `top_k` and penalties.
    """
    reasoning_tokens: NonNegativeInt = 0
    """The tokens that a model may spend on reasoning. They are added to every reply's limit, and
    reserved from a known context length.
    """
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields to send with every request, such as `reasoning_effort`."""
    detect_cut_prompts: bool = True
    """Whether to fail when the server reports so few prompt tokens that it must have cut the
    prompt. Turn it off for a server that under-reports them.
    """

    @field_validator("model")
    @classmethod
    def _check_url(cls, model: str) -> str:
        if _URL_WITHOUT_SCHEME.match(model.strip()) and not os.path.isdir(model):  # noqa: PTH112
            raise ValueError(
                "a server's URL begins with its scheme; write http:// before it, or https:// for "
                "a hosted API"
            )
        if "://" not in model:
            return model
        model = model.strip()
        if re.search("[@?#]", model):
            raise ValueError(
                "a URL may hold no credentials, query or fragment; put the key in an environment "
                "variable, and name that in api_key_env"
            )
        try:
            parts = urlsplit(model)
            valid = is_server_url(model) and parts.hostname and parts.port != 0
            valid = valid and model.isprintable() and " " not in model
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

    @field_validator("vllm")
    @classmethod
    def _refuse_own_arguments(cls, arguments: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in _NOT_FOR_VLLM.keys() & arguments:
            raise ValueError(f"instead of {name}, {_NOT_FOR_VLLM[name]}")
        return arguments

    @model_validator(mode="after")
    def _refuse_settings_without_effect(self) -> Self:
        if self.vllm and (self.backend != "vllm" or is_server_url(self.model)):
            raise ValueError("the vllm settings need backend: vllm, and a name or folder as model")
        if self.backend == "vllm" and self.device != "auto":
            raise ValueError("vLLM takes no device; choose its GPUs with CUDA_VISIBLE_DEVICES")
        if self.dtype != "auto" and (
            self.backend in ("ctranslate2", "vllm") or is_server_url(self.model)
        ):
            raise ValueError("dtype is for backend: transformers; vLLM takes it as vllm.dtype")
        if (self.served_model or self.api_key_env) and not is_server_url(self.model):
            raise ValueError("served_model and api_key_env need the server's URL as model")
        return self
