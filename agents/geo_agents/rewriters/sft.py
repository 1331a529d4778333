"""Rewriters that are fine-tuned with LoRA on the best-scoring rewrites of one style."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from geo_agents.backbone import Backbone, BackboneSettings, Tokens
from geo_agents.learner import Learner, torch_seeded
from geo_env import ConfigError, Evaluator, Strategy, Task
from geo_env.core.rewrites import text_of
from geo_env.models import DEFAULT_MODEL
from geo_env.models.local import chat_prompt
from geo_env.rewriting import RewriteRequest, RewriterSettings

SFT_STYLES = ("cite_sources", "quotation_addition", "statistics_addition")


class SFTSettings(BackboneSettings):
    model: str = DEFAULT_MODEL
    learning_rate: PositiveFloat = 2e-4
    # The first so many training tasks. None takes all.
    tasks: PositiveInt | None = None
    # Rewrites that are tried on each, for an engine call apiece.
    candidates: PositiveInt = 4
    epochs: PositiveInt = 2
    batch_size: PositiveInt = 2


class Example(NamedTuple):
    request: RewriteRequest
    rewrite: str


def best_rewrites(
    evaluator: Evaluator, tasks: Sequence[Task], style: Strategy, candidates: int
) -> list[Example]:
    """For each task, the best of several rewrites, if it beats the original."""
    starts = evaluator.start(tasks, with_features=False)
    pairs = [(replace(state, visit=n), style) for state in starts for n in range(candidates)]
    outcomes, examples = evaluator.evaluate(pairs), []
    for number, task in enumerate(tasks):
        tried = outcomes[number * candidates : (number + 1) * candidates]
        if (best := max(tried, key=lambda outcome: outcome.gain)).gain > 0:
            request = RewriteRequest(task.query, task.document, style, seed=0)
            examples.append(Example(request, text_of(best.state)))
    return examples


class FineTuner(Learner):
    """It learns from the very prompts that `rewriter` sends. `backbone.export` stores the model."""

    settings: SFTSettings

    def __init__(self, settings: SFTSettings, rewriter: RewriterSettings, seed: int = 0) -> None:
        super().__init__()
        self.settings, self._rewriter, self._rng = settings, rewriter, np.random.default_rng(seed)
        with torch_seeded(self._rng):
            self.backbone = Backbone(settings)
        if not self.backbone.tokenizer.chat_template:
            raise ConfigError(f"{settings.model} has no chat template. Change sft.model.")

    def steps(self, examples: int) -> int:
        return self.settings.epochs * -(-examples // self.settings.batch_size)

    def fit(self, examples: Sequence[Example]) -> Iterator[float]:
        """Yield each step's loss: the mean over its examples of a rewrite's loss per token."""
        encoded, size = [self._encode(example) for example in examples], self.settings.batch_size
        for _ in range(self.settings.epochs):
            order = self._rng.permutation(len(encoded))
            for start in range(0, len(order), size):
                batch, total = [encoded[i] for i in order[start : start + size]], 0.0
                with self.updating():
                    for prompt, reply in batch:
                        (likelihoods,) = self.backbone.log_probabilities(prompt, [reply])
                        loss = -likelihoods.mean() / len(batch)
                        loss.backward()
                        total += loss.item()
                yield total

    def _encode(self, example: Example) -> tuple[Tokens, Tokens]:
        tokenizer, encode = self.backbone.tokenizer, self.backbone.encode
        request = self._rewriter.ask(example.request, lambda text: len(encode(text)))
        prompt = tokenizer.encode(chat_prompt(tokenizer, request), add_special_tokens=False)
        return prompt, [*encode(example.rewrite), tokenizer.eos_token_id]
