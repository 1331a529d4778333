"""Fine-tuning a rewriter with LoRA."""

from collections.abc import Iterator, Sequence

import numpy as np

from geo_agents.backbone import Backbone, Tokens
from geo_agents.learner import Learner, torch_seeded
from geo_agents.rewriters.sft import Example, SFTSettings
from geo_env import ConfigError
from geo_env.models.local import chat_prompt
from geo_env.models.networks import load_tokenizer
from geo_env.rewriting import RewriterSettings


def require_chat_template(model: str) -> None:
    """Refuse a model that could not be asked for a rewrite, without loading its weights."""
    if not load_tokenizer(model).chat_template:
        raise ConfigError(f"{model} has no chat template. Change sft.model.")


class FineTuner(Learner):
    """Tunes a language model with LoRA to write the rewrites that it is shown.

    It learns from the very prompts that `rewriter` sends. `backbone.export` stores the result.
    """

    settings: SFTSettings

    def __init__(self, settings: SFTSettings, rewriter: RewriterSettings, seed: int = 0) -> None:
        super().__init__()
        self.settings, self._rewriter, self._rng = settings, rewriter, np.random.default_rng(seed)
        require_chat_template(settings.model)
        with torch_seeded(self._rng):
            self.backbone = Backbone(settings)

    def steps(self, examples: int) -> int:
        """Return how many steps `fit` takes for so many examples."""
        return self.settings.epochs * -(-examples // self.settings.batch_size)

    def fit(self, examples: Sequence[Example]) -> Iterator[float]:
        """Train on the examples, and yield each step's mean loss per token."""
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
