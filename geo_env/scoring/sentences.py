"""Sentences and words, in any script, with no data to download."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import sentencex  # type: ignore[import-untyped, unused-ignore]

from geo_env.terms import english_share

# sentencex is quadratic in unclosed quotes, so it only ever sees this many characters.
_WINDOW = 4000

# A single line break is often just wrapping. A blank line, bullet, table row or heading is not.
_BLOCK_END = re.compile(
    r"\n[^\S\n]*+(?=\n|[-*+•][^\S\n]|\d{1,3}\)[^\S\n]|\||#{1,6} )|^#{1,6} .*", re.MULTILINE
)
# sentencex cannot take lone surrogates, and reads the apostrophe of '90s as an opening quote.
_HIDDEN = re.compile(r"[\ud800-\udfff]|['‘](?=\d\d)")
_CLOSERS = re.compile(r"""[*_"'”’)\]]{0,8}""")

# Many languages write an ordinal as a number and a full stop. Where the next word has a capital, as
# a German noun does, the word before or after the number tells it from the end of a sentence.
_ORDINAL_LEAD = (
    r"(?i:de[mnrs]|die|das|(?<!\bI )am|im|vom|zu[mr]|beim|ins|(?:jede|[ms]eine|ihre|unsere)[mnrs]?"
    r"|(?:montag|dienstag|mittwoch|donnerstag|freitag|samstag|sonntag),)"
)
_ORDINAL_NOUN = (
    r"(?:Januar|Jänner|Februar|März|Mai|Juni|Juli|Oktober|Dezember|Jahrhunderts?"
    r"|(?:April|August|September|November) \d{4})\b"
)
_ORDINAL = re.compile(
    rf"\b{_ORDINAL_LEAD}\s\d{{1,3}}\.(?=\s)"
    rf"|(?<![\w.,])\d{{1,3}}\.(?=\s(?:{_ORDINAL_NOUN}|(?:bis|und|oder)\s\d))"
)
_NUMBER_BEFORE_WORD = re.compile(r"(?<=[^\W\d] )\d{1,3}\.(?=[^\S\n](\w))")
_ENGLISH_SHARE = 0.2  # English has no such ordinals, and more function words than this.

# Scripts without spaces, and about how many characters make a word in each.
_HAN_AND_KANA = r"[\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af]"
_THAI_TO_KHMER = r"[\u0e00-\u109f\u1780-\u17ff]"  # With Lao, Tibetan and Burmese.
_UNSPACED = ((re.compile(_HAN_AND_KANA), 2), (re.compile(_THAI_TO_KHMER), 4))

# Penn Treebank conventions: hyphens, slashes and the commas of numbers stay inside a token.
_SEPARATOR = re.compile(
    r"""[\s?!;@#$%&*()\[\]{}<>"`“”‘’«»„\u3001-\u301f，！？；：（）]|[,:](?!\d)|--|\.{2,}"""
)
_CLITIC = re.compile(r"(?<=\w)(?=(?:n't|'(?:s|m|d|ll|re|ve))\b)|(?<=\bcan)(?=not\b)", re.IGNORECASE)


def split_sentences(text: str) -> list[str]:
    """Split a text into stripped, non-empty sentences."""
    return [text[start:end] for start, end in sentence_spans(text)]


def sentence_spans(text: str, known_ends: Iterable[int] = ()) -> list[tuple[int, int]]:
    """The start and end of each sentence, without the white space around it."""
    text = _HIDDEN.sub("\ufffd", text)
    cuts = {0, len(text), *known_ends, *(match.end() for match in _BLOCK_END.finditer(text))}
    for start, end in pairwise(sorted(cuts)):
        cuts.update(start + cut for cut in _cuts(_hide_ordinal_stops(text[start:end])))

    spans = []
    for start, end in pairwise(sorted(cuts)):
        piece = text[start:end]
        if piece.strip():
            spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
    return spans


def count_words(sentence: str) -> int:
    """Count the tokens of more than two characters: `wc` in Eq. 16 and 18.

    In a script without spaces the count is estimated from the number of characters.
    """
    words = 0
    for script, word_length in _UNSPACED:
        sentence, characters = script.subn(" ", sentence)
        words += math.ceil(characters / word_length)
    tokens = _CLITIC.sub(" ", _SEPARATOR.sub(" ", sentence.rstrip(" .\"'”’)]*"))).split()
    return words + sum(len(token) > 2 for token in tokens)


def _hide_ordinal_stops(block: str) -> str:
    """Replace the full stop of each ordinal, as in `am 5. Oktober` or `5. října`."""
    block = _ORDINAL.sub(lambda ordinal: ordinal[0][:-1] + "º", block)
    if not _NUMBER_BEFORE_WORD.search(block) or english_share(block) > _ENGLISH_SHARE:
        return block
    return _NUMBER_BEFORE_WORD.sub(lambda m: m[0][:-1] + "º" if m[1].islower() else m[0], block)


def _cuts(block: str) -> Iterator[int]:
    """The offsets at which one sentence of a block gives way to the next."""
    start = 0
    while True:
        window = block[start : start + _WINDOW]
        cut = 0
        for piece in sentencex.segment("en", window)[:-1]:
            cut = window.find(piece, cut) + len(piece)
            yield from _settle(block, start + cut)
        if start + _WINDOW >= len(block):
            return
        start += max(cut, _WINDOW // 2)


def _settle(block: str, cut: int) -> Iterator[int]:
    """Move a cut past closing marks, as in `**Done.** Next`, or drop it, as in `ASP.NET`."""
    if block[cut - 1] in ".!?":
        closers = _CLOSERS.match(block, cut)
        cut = closers.end() if closers else cut
        if block[cut : cut + 1].isascii() and block[cut : cut + 1].strip():
            return
    yield cut
