"""Shorten texts to fit a number of tokens."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence

TokenCounter = Callable[[str], int]

_PROMPT_MARGIN = 64  # the chat template, and tokens that differ where two texts meet
_LAST_BREAK = re.compile(r".*(?:[.!?](?=\s)|[。！？\n])", re.DOTALL)


def tokens_left(context_length: int, count: TokenCounter, *fixed_texts: str) -> int:
    return context_length - _PROMPT_MARGIN - sum(map(count, fixed_texts))


def head(text: str, limit: int, count: TokenCounter) -> str:
    """The start of `text` within `limit` tokens, ending with a sentence if one ends nearby."""
    if count(text) <= limit:
        return text
    end = bisect_right(range(1, len(text)), limit, key=lambda size: count(text[:size]))
    sentences = _LAST_BREAK.match(text, 0, end)
    return sentences[0] if sentences and sentences.end() > 0.8 * end else text[:end]


def trim_evenly(texts: Sequence[str], limit: int, count: TokenCounter) -> list[str]:
    """Cut the longest texts to one common length, so that all fit `limit` tokens together."""
    lengths = [count(text) for text in texts]
    if sum(lengths) <= limit:
        return list(texts)
    cap = bisect_right(
        range(1, max(lengths) + 1), limit, key=lambda cap: sum(min(n, cap) for n in lengths)
    )
    return [t if n <= cap else head(t, cap, count) for t, n in zip(texts, lengths, strict=True)]
