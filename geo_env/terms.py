"""The content words of a text, for measuring overlap between texts in any script."""

import re
import unicodedata
from collections.abc import Iterator

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_TERM = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_FUNCTION_WORDS = """
    a about also an and any are as at be been being but by can could did do does for from had has
    have he her his how i if in into is it its may more most of on or other our s she should so
    some such t than that the their them then there these they this those to was we were what when
    where which while who why will with would you your
"""
_IGNORED = frozenset(_FUNCTION_WORDS.split())


def content_terms(text: str) -> list[str]:
    """Case-folded words in order, without English function words or a plural "s"."""
    words = _TERM.findall(unicodedata.normalize("NFKC", text).casefold())
    return [w.removesuffix("s") if len(w) > 3 else w for w in words if w not in _IGNORED]


def placed_terms(text: str) -> Iterator[tuple[str, int]]:
    """The same, each with its position in the text."""
    for word in _TERM.finditer(text):
        yield from ((term, word.start()) for term in content_terms(word[0]))


def english_share(text: str) -> float:
    """The part of its words that are English function words."""
    words = _TERM.findall(text.casefold())
    return sum(word in _IGNORED and len(word) > 1 for word in words) / max(1, len(words))
