"""A synthetic world with known preferences, which depend on the task.

The rewriter stamps a document with the strategy's traits. The engine pays for an assertive tone
on legal queries and a simple one on cooking queries, and for a bullet list on both. No seed
writes a bullet list, so evolution has something to find.
"""

import re

import numpy as np

from geo_env import Task
from geo_env.engines import Answer
from geo_env.models import Completion, Reply
from geo_env.rewriting import Rewrite
from geo_env.scoring import CitedSentence

SUBJECTS = {
    "law": "lease will patent divorce lawsuit visa permit contract deed loan fine trust",
    "cooking": "bread soup rice pasta salad curry cake stew fish eggs beans pie",
}
PREFERENCES = {
    "law": {"ASSERTIVE": 0.2, "SIMPLE": -0.1, "BULLETS": 0.15},
    "cooking": {"ASSERTIVE": -0.1, "SIMPLE": 0.2, "BULLETS": 0.15},
}


def make_tasks():
    """24 tasks, of law and cooking by turns."""
    tasks = []
    for subjects in zip(*map(str.split, SUBJECTS.values()), strict=True):
        for topic, subject in zip(SUBJECTS, subjects, strict=True):
            sources = [f"Page {n} on {topic} tells of {subject}." for n in range(5)]
            tasks.append(Task(f"{topic}-{subject}", f"{topic} {subject}", sources, len(tasks) % 5))
    return tasks


def traits(strategy):
    genotype = strategy.genotype
    present = {
        "ASSERTIVE": genotype.tone.assertive,
        "SIMPLE": genotype.tone.simple,
        "BULLETS": genotype.format.output_schema == "bullets",
    }
    return [name for name, on in present.items() if on]


def true_gain(task, strategy):
    return sum(PREFERENCES[task.query.split()[0]][name] for name in traits(strategy))


class Rewriter:
    name = "scripted rewriter"

    def rewrite(self, requests):
        return [Rewrite(" ".join([r.document, "EDITED", *traits(r.strategy)])) for r in requests]


class SigningRewriter(Rewriter):
    """No two strategies write the same text."""

    def rewrite(self, requests):
        signed = zip(super().rewrite(requests), requests, strict=True)
        return [Rewrite(f"{rewrite.text} {r.strategy.name}") for rewrite, r in signed]


class Engine:
    """One sentence for each source, with as many words as it deserves."""

    name = "scripted engine"
    default_samples = 2

    def __init__(self, noise=0.0):
        self.noise = noise
        self.requests = []

    def answer(self, requests):
        self.requests += requests
        rngs = [np.random.default_rng(request.seed) for request in requests]
        return [
            [self._answer(request, rng) for _ in range(request.samples)]
            for request, rng in zip(requests, rngs, strict=True)
        ]

    def _answer(self, request, rng):
        """Under the word metric, a stamped source's share is 0.2 plus its true gain."""
        liked = PREFERENCES[request.query.split()[0]]
        weights = []
        for source in request.sources:
            share = 0.2 + sum(liked.get(word, 0) for word in set(source.split()))
            weights.append(4 * share / (1 - share) * np.exp(self.noise * rng.normal()))
        return Answer(
            tuple(CitedSentence("word " * round(40 * w), (i,)) for i, w in enumerate(weights))
        )


def noisy_engine():
    return Engine(noise=0.1)


def realistic_engine():
    """Two calls on one text differ by about as much as a small generative engine's."""
    return Engine(noise=1.0)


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


class Critic:
    """It knows the truth about tasks whose ids begin with their topic."""

    def predict(self, states, strategies):
        def gain(state, strategy):
            liked = PREFERENCES[state.task.id.split("-")[0]]
            had = {name for earlier in state.applied for name in traits(earlier)}
            return sum(liked[name] for name in set(traits(strategy)) - had)

        return np.array([[gain(state, s) for s in strategies] for state in states], float)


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

    from geo_agents.evolution import OPERATORS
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
