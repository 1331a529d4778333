"""GPUs and Macs, on stand-ins for what torch says of them."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch

from geo_agents import LMCritic
from geo_agents.learner import torch_seeded
from geo_env import ConfigError, ModelError
from geo_env.engines import engine_settings
from geo_env.models import CallCache, ModelClient, ModelSettings, Request, open_model
from geo_env.models.checkpoint import weight_type

REQUEST = Request(system="Be brief.", prompt="Why?", max_tokens=2, temperature=1, seed=0)
V100, T4, A100 = (7, 0), (7, 5), (8, 0)


def test_each_gpu_gets_a_type_that_it_computes_in(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)  # by emulation
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda d: (V100, T4, A100)[d.index])
    gpus = [torch.device("cuda", index) for index in range(3)]
    assert [weight_type(gpu) for gpu in gpus] == [torch.float16, torch.float16, torch.bfloat16]
    tuned = [weight_type(gpu, tuned=True) for gpu in gpus]
    assert tuned == [torch.float32, torch.float32, torch.bfloat16]
    assert weight_type(gpus[0], "bfloat16") == torch.bfloat16
    assert weight_type(torch.device("mps")) == torch.float32


def test_dtype_sets_the_weights_and_the_cache_identity(tiny_chat_model):
    half, whole = (
        open_model(ModelSettings(model=tiny_chat_model, dtype=dtype))
        for dtype in ("bfloat16", "float32")
    )
    assert (half._network.dtype, whole._network.dtype) == (torch.bfloat16, torch.float32)
    assert half.identity != whole.identity
    usual = open_model(ModelSettings(model=tiny_chat_model, backend="transformers", device="cpu"))
    assert usual.identity.split("/")[2] == "torch.float32"


def test_an_overflow_is_an_error_and_no_reply(tiny_chat_model):
    model = open_model(ModelSettings(model=tiny_chat_model, dtype="float16"))
    model._network.get_decoder().norm.weight.data.fill_(6e4)
    with pytest.raises(ModelError, match="Set dtype: float32"):
        ModelClient(model, CallCache(False)).generate([REQUEST])


@pytest.mark.parametrize(
    "other", [{"backend": "ctranslate2"}, {"backend": "vllm"}, {"model": "http://127.0.0.1:1/v1"}]
)
def test_a_dtype_without_effect_is_refused(other):
    with pytest.raises(ConfigError, match="dtype is for backend: transformers"):
        engine_settings({"dtype": "float16"} | other)


def test_a_macs_generator_is_borrowed_and_put_back(monkeypatch):
    fork = torch.random.fork_rng

    def as_in_torch_2_6(devices, device_type="cuda"):
        return fork(devices, device_type=device_type)

    monkeypatch.setattr(torch.random, "fork_rng", as_in_torch_2_6)
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device("mps"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda device: "before")
    monkeypatch.setattr(torch.mps, "set_rng_state", put_back := Mock())
    with torch_seeded(np.random.default_rng(0)):
        put_back.assert_not_called()
    put_back.assert_called_once_with("before", 0)


def test_running_out_of_memory_while_tuning_names_the_remedy(tiny_model):
    with pytest.raises(ModelError, match="gradient_checkpointing"), LMCritic(tiny_model).updating():
        raise torch.OutOfMemoryError
