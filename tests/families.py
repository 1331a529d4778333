"""Tiny random models of the common families, and LoRA adapters for them."""

import peft
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

WINDOW = 8
_SIZES = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "initializer_range": 0.2,
    "tie_word_embeddings": False,
}
_LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
_LINEAR |= {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
FAMILIES = {
    "llama": {},
    "phi3": {"original_max_position_embeddings": 2048},
    "gemma2": {"head_dim": 8, "sliding_window": WINDOW, "final_logit_softcapping": 3.0},
    "mistral": {"head_dim": 8, "sliding_window": WINDOW},
    "qwen3_5_text": {"head_dim": 16, "layer_types": ["linear_attention", "full_attention"]}
    | _LINEAR,
    "lfm2": {"layer_types": ["conv", "full_attention"], "block_multiple_of": 8},
    "gpt_oss": {"head_dim": 8, "sliding_window": WINDOW, "num_local_experts": 4},
}
# As Gemma 2's own does, it refuses a system turn.
NO_SYSTEM_ROLE = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('No system role') }}"
    "{% endif %}{{ m.role }}: {{ m.content }}~{% endfor %}"
)


def family_config(family, tokenizer):
    ids = {"eos_token_id": tokenizer.eos_token_id, "bos_token_id": tokenizer.bos_token_id}
    ids |= {"pad_token_id": None, "vocab_size": len(tokenizer)}
    return AutoConfig.for_model(family, **_SIZES | ids | FAMILIES[family])


def save_family(family, chat_model, folder):
    """With the tokenizer of `chat_model`."""
    tokenizer = AutoTokenizer.from_pretrained(chat_model)
    if family == "gemma2":
        tokenizer.chat_template = NO_SYSTEM_ROLE
    tokenizer.save_pretrained(folder)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        AutoModelForCausalLM.from_config(family_config(family, tokenizer)).save_pretrained(folder)
    return str(folder)


def save_adapter(network, folder, seed=0, **settings):
    """Returns the PeftModel. Its LoRA weights are random, so that they change every reply."""
    settings = {"task_type": "CAUSAL_LM", "target_modules": "all-linear"} | settings
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        config = peft.LoraConfig(r=4, init_lora_weights=False, **settings)
        adapted = peft.get_peft_model(network, config)
    adapted.save_pretrained(folder)
    return adapted.eval()


def greedy(network, prompt, count):
    """The tokens that follow, each from a whole pass with no cache."""
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(network(torch.tensor([tokens])).logits[0, -1].argmax()))
    return tokens[len(prompt) :]
