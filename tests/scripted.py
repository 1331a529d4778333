"""The scripted world, with the scripted models and agents that only tests need."""

import re

import numpy as np

from geo_env.engines import Answer
from geo_env.models import Completion, Reply
from geo_env.scoring import CitedSentence
from geo_env.synthetic.scripted import *  # noqa: F403
from geo_env.synthetic.scripted import make_tasks


class Model:
    """A language model whose tokens are words, and whose replies come from a function."""

    name = identity = "scripted model"

    def __init__(self, reply, context_length=4096):
        self.reply, self.context_length = reply, context_length
        self.requests = []

    def count_tokens(self, text):
        return len(re.findall(r"\S+", text))

    def complete(self, requests, account):
        for position, request in enumerate(requests):
            reply = self.reply(request)
            self.requests.append(request)
            account.spend(15)
            reply = reply if isinstance(reply, Reply) else Reply(reply, cut_off=False)
            yield position, Completion((reply,) * request.n, 10, 5)


def advise(prompt):
    """A reply to each of AutoGEO's four questions."""
    if "Explain which" in prompt:
        return "It is clearer."
    if "Answer yes or no" in prompt:
        return "No, it names a topic." if "bread" in prompt else "Yes."
    if "Merge these" in prompt:
        return "Merged:\n1. **Answer first.**\n2. Mention bread.\n3. One too many."
    return "Tips:\n1. Lead with the answer.\n2) Answer early.\n- Mention bread."


class Assertive:
    """A user's own agent."""

    def __init__(self, env):
        pass

    def act(self, observation, info):
        names = [strategy.name for strategy in info["pool"]]
        return 0 if info["applied"] else 1 + names.index("authoritative")


def save_tiny_model(folder):
    """A folder with a random two-layer decoder, and a tokenizer for the scripted world's words."""
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    from geo_agents.search import OPERATORS
    from geo_env import seed_strategies

    texts = [f"Query: {task.query}\nDocument:\n{task.document}" for task in make_tasks()]
    texts += [strategy.summary for strategy in seed_strategies()]
    texts += [" ".join(["", op.label, *op.values]) for op in OPERATORS.values()]
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(texts, vocab_size=1000, min_frequency=1, show_progress=False)
    pieces.save(str(folder / "tokenizer.json"))
    PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json")).save_pretrained(folder)
    config = LlamaConfig(
        vocab_size=pieces.get_vocab_size(),
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        initializer_range=0.1,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        LlamaForCausalLM(config).save_pretrained(folder)
    return str(folder)


class Quoting:
    """An engine for any task. It quotes a random beginning of each source."""

    name = "quoting engine"

    def answer(self, requests):
        def one(request, rng):
            quoted = (s.split()[: rng.integers(5, 60)] for s in request.sources)
            return Answer(tuple(CitedSentence(" ".join(w), (n,)) for n, w in enumerate(quoted)))

        rngs = [np.random.default_rng(request.seed) for request in requests]
        return [
            [one(r, rng) for _ in range(r.samples)] for r, rng in zip(requests, rngs, strict=True)
        ]
