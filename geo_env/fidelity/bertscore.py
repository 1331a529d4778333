"""BERTScore-F1, from torchmetrics."""

import math
from functools import cache
from statistics import fmean
from typing import Any

from geo_env.errors import ConfigError
from geo_env.models.cache import CallCache
from geo_env.models.checkpoint import choose_device, loading, revision

_MOST_TOKENS = 512
_PIECE_TOKENS = 400  # pieces are cut by characters, so some room is left


class BERTScore:
    """Without idf or rescaling. Long texts are cut into as many pieces each, scored in pairs."""

    def __init__(self, name: str, layer: int | None, call_cache: CallCache) -> None:
        self._name, self._layer, self._cache = name, layer, call_cache
        self._revision = revision(name)

    def f1(self, original: str, rewrite: str) -> float:
        identity = f"bertscore/{self._revision}/{self._layer}"
        return float(self._cache.compute_missing(identity, [(original, rewrite)], self._compute)[0])

    def _compute(self, pairs: list[tuple[str, str]]) -> list[float]:
        return [self._score(*pair) for pair in pairs]

    def _score(self, original: str, rewrite: str) -> float:
        from torchmetrics.functional.text import bert_score

        if not (original.strip() and rewrite.strip()):
            return 0.0
        network, tokenizer = _load(self._name, self._revision)
        if (self._layer or 0) > (layers := network.config.num_hidden_layers):
            raise ConfigError(f"{self._name} has {layers} layers. Lower bertscore_layer.")
        texts = rewrite, original
        tokens = max(len(tokenizer(text, verbose=False).input_ids) for text in texts)
        count = min(math.ceil(tokens / _PIECE_TOKENS), *(len(text.strip()) for text in texts))
        options = {"num_layers": self._layer, "max_length": _MOST_TOKENS, "truncation": True}
        options |= {"model": network, "user_tokenizer": tokenizer, "device": network.device}
        # Pair by pair, since torchmetrics 1.9 sorts each side of a batch by its own lengths.
        scores = [
            bert_score([ours], [theirs], **options)["f1"]
            for ours, theirs in zip(*(_pieces(text, count) for text in texts), strict=True)
        ]
        return round(fmean(map(float, scores)), 4)


def _pieces(text: str, count: int) -> list[str]:
    text = " ".join(text.split())
    return [text[len(text) * i // count : len(text) * (i + 1) // count] for i in range(count)]


@cache
def _load(name: str, _revision: str) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer

    with loading(name):
        network = AutoModel.from_pretrained(name).to(choose_device("auto"))
        return network, AutoTokenizer.from_pretrained(name)
