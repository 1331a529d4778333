"""A folder with a PEFT LoRA adapter works wherever a local model is named."""

import json
import os
import shutil
import sys
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

import pytest
import safetensors.torch
import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
)

from families import family_config, greedy, save_adapter
from geo_agents import LMCritic
from geo_agents.rewriters import FineTuner, SFTSettings
from geo_agents.rewriters.sft import Example
from geo_env import ModelError, seed_strategies
from geo_env.models import CallCache, ModelClient, ModelSettings, Request, open_model
from geo_env.models.checkpoint import revision
from geo_env.models.local import chat_prompt
from geo_env.models.networks import load_network
from geo_env.rewriting import RewriteRequest, RewriterSettings

REQUEST = Request(system="Be brief.", prompt="Why?", max_tokens=2, temperature=0, seed=0)
EXAMPLES = [Example(RewriteRequest("law", "A page.", seed_strategies()[0], 0), "The law page.")]
CPU, TOKENS = torch.device("cpu"), torch.arange(20, 40)[None]
WEIGHTS = "adapter_model.safetensors"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GEO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "adapter"


@pytest.fixture
def adapted(tiny_chat_model, folder):
    return save_adapter(AutoModelForCausalLM.from_pretrained(tiny_chat_model), folder)


def reply(model, **settings):
    opened = open_model(ModelSettings(model=str(model), device="cpu", **settings))
    return ModelClient(opened, CallCache(False)).generate([REQUEST])[0].replies[0].text


def same_logits(folder, network):
    loaded = load_network(str(folder), torch.float32, CPU)
    return torch.allclose(loaded(TOKENS).logits, network(TOKENS).logits, atol=1e-5)


def change_config(folder, **changes):
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("backend", ["transformers", "ctranslate2"])
def test_it_replies_as_peft_does(backend, adapted, folder, tiny_chat_model):
    tokenizer = AutoTokenizer.from_pretrained(tiny_chat_model)
    prompt = tokenizer.encode(chat_prompt(tokenizer, REQUEST), add_special_tokens=False)
    tuned = reply(folder, backend=backend)
    assert tuned == tokenizer.decode(greedy(adapted, prompt, REQUEST.max_tokens))
    assert tuned != reply(tiny_chat_model, backend=backend)


def test_it_is_a_rewriter_and_a_critics_base(adapted, folder, make_env):
    rewriter = {"model": str(folder), "backend": "transformers", "extra_tokens": 0}
    env = make_env(rewriter=rewriter)
    env.reset(seed=0)
    env.step(1)
    assert env.evaluator.rewriter.usage.paid_calls == 1
    critic = LMCritic(folder)
    assert torch.allclose(critic.backbone.lm(TOKENS).logits, adapted(TOKENS).logits, atol=1e-5)
    assert not [name for name in critic.trained_parameters() if "stored" in name]


def test_its_identity_is_that_of_its_weights_and_its_base(tiny_chat_model, folder, tmp_path):
    base = shutil.copytree(tiny_chat_model, tmp_path / "base")
    save_adapter(AutoModelForCausalLM.from_pretrained(base), folder)
    first = open_model(ModelSettings(model=str(folder)))
    save_adapter(AutoModelForCausalLM.from_pretrained(base), folder / "checkpoint-1", seed=1)
    copied = shutil.copytree(folder, tmp_path / "copied", copy_function=shutil.copy)
    assert open_model(ModelSettings(model=str(copied))).identity == first.identity

    before = (folder / WEIGHTS).stat()
    shutil.copy(folder / "checkpoint-1" / WEIGHTS, folder)
    os.utime(folder / WEIGHTS, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert open_model(ModelSettings(model=str(folder))).identity != first.identity
    (base / "model.safetensors").touch()
    assert revision(str(copied)) != first.revision


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
def test_tokens_and_a_template_that_the_trainer_added_are_used(tiny_model, folder):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model, bos_token="^", unk_token="@")
    tokenizer.add_special_tokens({"eos_token": "<|turn|>"})
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }}<|turn|>{% endfor %}"
    network = AutoModelForCausalLM.from_pretrained(tiny_model)
    with torch.random.fork_rng():  # with some new rows, int8 would tip a near tie
        torch.manual_seed(0)
        network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    tuned = save_adapter(network, folder, modules_to_save=["embed_tokens", "lm_head"])
    tokenizer.save_pretrained(folder)
    assert same_logits(folder, tuned)
    assert reply(folder, backend="ctranslate2") == reply(folder, backend="transformers")


@pytest.mark.filterwarnings("ignore:.*unexpected adapter keys")
def test_an_adapter_of_a_model_that_also_reads_images(tiny_chat_model, folder, tmp_path):
    text = family_config("qwen3_5_text", AutoTokenizer.from_pretrained(tiny_chat_model))
    vision = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 2}
    config = AutoConfig.for_model("qwen3_5", text_config=text.to_dict(), vision_config=vision)
    AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path / "base")
    whole = AutoModelForImageTextToText.from_pretrained(tmp_path / "base")
    assert same_logits(folder, save_adapter(whole, folder))


def test_an_adapter_can_be_tuned_further(adapted, folder, tmp_path):
    settings = SFTSettings(model=str(folder), learning_rate=0.01)
    tuner = FineTuner(settings, RewriterSettings())
    list(tuner.fit(EXAMPLES))
    tuner.backbone.export(tmp_path / "further")
    assert same_logits(tmp_path / "further", tuner.backbone.lm)
    assert not same_logits(folder, tuner.backbone.lm)


def test_a_short_tuning_survives_on_a_bfloat16_base(tiny_chat_model, folder):
    settings = SFTSettings(model=tiny_chat_model, dtype="bfloat16", learning_rate=2e-5)
    tuner = FineTuner(settings, RewriterSettings())
    list(tuner.fit(EXAMPLES))
    tuner.backbone.export(folder)
    assert not list(folder.glob("model*"))

    loaded = load_network(str(folder), torch.bfloat16, CPU)
    assert loaded(TOKENS).logits.equal(tuner.backbone.lm(TOKENS).logits)
    layer = loaded.get_decoder().layers[0].self_attn.v_proj
    update = tuner.backbone.lm.get_decoder().layers[0].self_attn.v_proj.get_delta_weight("default")
    assert layer.get_delta_weight("stored_0").equal(update)
    merged = (layer.weight + update).bfloat16()
    assert (merged == layer.weight).float().mean() > 0.8  # which is why it is not merged


def test_vllm_gets_the_base_and_the_adapter(adapted, folder, tiny_chat_model, monkeypatch):
    vllm = MagicMock(__spec__=ModuleSpec("vllm", None))
    vllm.VLLMError = RuntimeError
    for module in ("vllm", "vllm.exceptions", "vllm.sampling_params", "vllm.lora.request"):
        monkeypatch.setitem(sys.modules, module, vllm)
    engine, sample = vllm.LLM.return_value.llm_engine, MagicMock(token_ids=[20])
    engine.step = lambda: [
        MagicMock(request_id=engine.add_request.call_args[0][0], outputs=[sample])
    ]
    model = open_model(ModelSettings(model=str(folder), backend="vllm"))
    ModelClient(model, CallCache(False)).generate([REQUEST])
    (base,), options = vllm.LLM.call_args
    assert (base, options["enable_lora"], options["max_lora_rank"]) == (tiny_chat_model, True, 8)
    assert vllm.LoRARequest.call_args[0][2] == str(folder)
    assert engine.add_request.call_args[1]["lora_request"] is vllm.LoRARequest.return_value


def drop_a_layer(folder):
    weights = safetensors.torch.load_file(folder / WEIGHTS)
    safetensors.torch.save_file(
        {k: v for k, v in weights.items() if ".1." not in k}, folder / WEIGHTS
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: change_config(f, base_model_name_or_path=str(f / "gone")), "base_model_name"),
        (lambda f: change_config(f, base_model_name_or_path=None), "names no base"),
        (lambda f: change_config(f, base_model_name_or_path=str(f)), "its own base"),
        (lambda f: change_config(f, peft_type="PROMPT_TUNING"), "no plain LoRA"),
        (lambda f: change_config(f, r=2), "does not fit its base"),
        (lambda f: (f / "adapter_config.json").write_text("{"), "Cannot read"),
        (lambda f: (f / WEIGHTS).unlink(), f"lacks {WEIGHTS}"),
        (lambda f: (f / WEIGHTS).write_bytes(b"cut"), "is damaged"),
        (lambda f: (f / "model.safetensors").touch(), "both a whole model and an adapter"),
        (drop_a_layer, r"it lacks .*layers\.1"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*missing adapter keys")
def test_an_adapter_that_cannot_be_used_is_explained(damage, message, adapted, folder):
    damage(folder)
    with pytest.raises(ModelError, match=message):
        reply(folder, backend="transformers")
