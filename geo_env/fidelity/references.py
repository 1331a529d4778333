"""URLs, quotations, and the people, bodies and studies that a text names or appeals to."""

import re
from collections.abc import Hashable

from geo_env.fidelity.facts import Reading, words
from geo_env.language import language
from geo_env.scoring import split_sentences
from geo_env.terms import content_terms

_URL = re.compile(
    r"""(?:https?://|www\.)[^\s<>"\]]++"""
    r"|(?<![\w.@-])[\w.-]{1,64}+@[\w-]++(?:\.[\w-]++)++"
    r"""|(?<![\w.-])(?:[\w-]++\.){1,5}(?:com|org|net|edu|gov|io|info|uk)\b(?:/[^\s<>"\]]*+)?""",
    re.IGNORECASE,
)
_QUOTED = re.compile(
    r'(?<!\w)["“„«](?=\S| )([^"“”«»\n]{1,2000}+)["”“»]'
    r"|(?<!\w)['‘](?=\w)((?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,2000}+)['’](?!\w)"
    r"|「([^「」\n]{1,2000}+)」|^ {0,3}> ?(.++)",
    re.MULTILINE,
)
# Quotation marks around fewer words mark a term.
_QUOTATION_WORDS = 4

_AUTHORITY = (
    r"(stud(?:y|ies)|research(?:ers)?|surveys?|experts?|scientists?|doctors?|analysts?|reports?"
    r"|specialists?|statistics|professors?|evidence|data)"
)
_REPORTS = (
    r"(?:says?|said|shows?|showed|shown|suggests?|suggested|finds?|found|indicates?|reports?"
    r"|reported|recommends?|agrees?|confirms?|estimates?|notes?|noted|explains?|states?|stated"
    r"|warns?|advises?|believes?|reveals?|revealed|published|conducted|wrote|writes)\b"
)
_APPEAL = re.compile(
    rf"\baccording to (?:[\w-]++ ){{0,3}}?{_AUTHORITY}\b"
    rf"|\b{_AUTHORITY} (?:(?:have|has|also|often) )?{_REPORTS}",
    re.IGNORECASE,
)
_SPEAKS = re.compile(rf" (?:et al\b|\(\d|{_REPORTS} that\b|said\b|says\b)")
_WORD = re.compile(r"[^\W\d_]++")
# A capital says nothing at the start of a sentence, a label's text, a cell or a quotation.
_OPENING = re.compile(r"""(?:\A|[:|"“‘•–—]| [-'])[\W\d_]*\Z""")
# In German, only these show that a word with a capital is a name.
_GERMAN_TITLE = re.compile(
    r"\b(?:[Ll]aut|Dr\.|Prof\.|Professor(?:in)?|Herrn?|Frau|Angaben von) (?:[A-ZÄÖÜ]\w+ )?\Z"
)
_LABEL = re.compile(r"[\W\d_]*+[^:.!?]{1,60}+(?::|\Z)")


def read_urls(text: str, reading: Reading) -> str:
    """Returns the text without them."""

    def state(match: re.Match[str]) -> str:
        url = match[0].rstrip(".,;:!?)'*_”")
        host, slash, path = re.sub(r"(?i)^(?:https?://)?(?:www\.)?", "", url).partition("/")
        reading.state("url", url, {("url", (host.lower() + slash + path).rstrip("/"))})
        reading.vouched.update(("word", term) for term in content_terms(host))
        return " _ " + match[0][len(url) :]

    return _URL.sub(state, text)


def read_quotations(text: str, reading: Reading) -> None:
    """A quotation is known by its runs of words, so a part of one is vouched for too."""
    for match in _QUOTED.finditer(re.sub(r"(?<!\n)\n(?![\n>])", " ", text)):
        quoted = next(group for group in match.groups() if group)
        said, size = words(quoted), _QUOTATION_WORDS
        if len(said) >= size:
            runs = (("quoted", *said[i : i + size]) for i in range(len(said) - size + 1))
            reading.state("quotation", quoted, set(runs))
        elif len(terms := content_terms(quoted)) >= 2 * size:  # a script without spaces
            reading.state("quotation", quoted, {("quoted", *terms)})


def read_sources(text: str, reading: Reading) -> None:
    """A name is vouched for by its words in any case, and an acronym by its initials."""
    reading.vouched.update(("word", term) for term in content_terms(text))
    for match in _APPEAL.finditer(text):
        authority = content_terms(match[1] or match[2])
        reading.state("source", match[0], {("word", term) for term in authority})
    nouns_have_capitals = language(text) in ("de", "lb")
    for sentence in split_sentences(text):
        for name in _names(sentence, nouns_have_capitals):
            if terms := content_terms(name):
                initials = content_terms("".join(term[0] for term in terms))
                forms = [terms, initials] if len(terms) > 2 and initials else [terms]
                keys: list[set[Hashable]] = [{("word", term) for term in form} for form in forms]
                reading.state("source", name, *keys)


def _names(sentence: str, nouns_have_capitals: bool) -> list[str]:
    label = _LABEL.match(sentence)
    headline = label.end() if label and _is_title_case(label[0]) else 0
    spans: list[list[int]] = []
    for word in _WORD.finditer(sentence):
        start, end = word.span()
        if len(word[0]) < 2 or word[0] == word[0].lower():
            continue
        plain = word[0][1:] == word[0][1:].lower()
        opens = _OPENING.search(sentence[max(0, start - 12) : start]) or start < headline
        speaks = _SPEAKS.match(sentence, end) and not re.fullmatch(_AUTHORITY, word[0].lower())
        if nouns_have_capitals:
            opens = not _GERMAN_TITLE.search(sentence[max(0, start - 24) : start])
        if plain and opens and not speaks:
            continue
        if spans and sentence[spans[-1][1] : start] in (
            " ",
            ". ",
            "-",
            " of ",
            " for ",
            " of the ",
        ):
            spans[-1][1] = end
        else:
            spans.append([start, end])
    return [sentence[start:end] for start, end in spans]


def _is_title_case(text: str) -> bool:
    long_words = [word for word in _WORD.findall(text) if len(word) > 3]
    return all(word[0].isupper() for word in long_words)
