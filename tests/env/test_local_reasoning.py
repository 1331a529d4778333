"""In-process back ends drop special tokens, and some models mark their reasoning with those."""

import shutil

import pytest
from transformers import AutoTokenizer

from geo_env.models import ModelSettings, Reply, open_model


@pytest.mark.parametrize(
    "written",
    [
        "Tides turn [1].<|other|>",
        "[THINK]Skip [2].[/THINK]Tides turn [1].<|other|>",
        "<|channel>thought\nSkip [2].<channel|>Tides turn [1].",
    ],
)
def test_reasoning_between_special_tokens_is_left_out(written, tiny_chat_model, tmp_path):
    folder = shutil.copytree(tiny_chat_model, tmp_path / "model")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    special = ["[THINK]", "[/THINK]", "<|channel>", "<channel|>", "<|other|>"]
    tokenizer.add_tokens(special, special_tokens=True)
    tokenizer.save_pretrained(folder)
    model = open_model(ModelSettings(model=str(folder), backend="transformers"))
    row = tokenizer.encode(written, add_special_tokens=False)
    completion = model._completion(0, [[*row, tokenizer.eos_token_id]])
    assert completion.replies == (Reply("Tides turn [1].", cut_off=False),)
    assert completion.tokens == len(row)
