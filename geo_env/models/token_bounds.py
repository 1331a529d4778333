"""How many tokens a text has, for a model whose tokenizer is not at hand."""

import math
import string

_PROSE = (string.ascii_letters + " ").encode()
_ASCII = bytes(range(128))
_CHAT_TEMPLATE = 256  # tokens, generously


def estimate_tokens(text: str) -> int:
    """Meant to run high."""
    data = text.encode(errors="replace")
    prose = len(data) - len(data.translate(None, _PROSE))
    wide = _wide_bytes(text)
    return math.ceil(prose / 3.5 + wide / 2) + len(data) - prose - wide


def fewest_tokens(prompt: str) -> int:
    """Every word takes a token. The second bound is for scripts without spaces."""
    return max(len(prompt.split()), _wide_bytes(prompt) // 16)


def most_tokens(prompt: str) -> int:
    """No token is shorter than a byte."""
    return len(prompt.encode(errors="replace")) + _CHAT_TEMPLATE


def _wide_bytes(text: str) -> int:
    """The bytes that characters outside ASCII take in UTF-8."""
    return len(text.encode(errors="replace").translate(None, _ASCII))
