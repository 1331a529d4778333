"""Numbers by their value, whatever their spelling."""

import re
from collections.abc import Hashable
from fractions import Fraction

from text_to_num import alpha2digit

from geo_env.fidelity.facts import Reading

_SCALES = {"100": 100, "1000": 1000, "1000000": 10**6, "1000000000": 10**9, "dozen": 12}
_SUFFIXES = {"k": 1000, "M": 10**6, "bn": 10**9, "B": 10**9}
_PARTS = {"half": 2, "halves": 2, "third": 3, "quarter": 4}
_PERCENT = r" ?(?:%|(?i:per ?cent)\b)"
_NUMBER = re.compile(
    r"(?P<minus>(?:(?<![^\s(])[-−]|\b(?i:minus|negative) )(?=[\d.]))?"
    r"(?P<digits>\d{1,3}(?:,\d{3}(?!\d)){1,9}(?:\.\d{1,30})?|\d{1,30}(?:\.\d{1,30})?|(?<![\w.])\.\d{1,30})"
    r"(?:/(?P<below>[1-9]\d?)(?![\d/])"
    r"|[ -](?P<part>half|halves|quarters?|[3-9](?:rd|th)s?)\b(?=\W*$| of\b|[.,;]| cups?\b)"
    r"|(?P<half> and a half| 1/2(?!\d)))?"
    rf"(?: (?P<scale>{'|'.join(_SCALES)})\b(?![.,]\d)|(?P<suffix>{'|'.join(_SUFFIXES)})\b)?"
    rf"(?P<percent>{_PERCENT})?"
)
_RANGE_TO_PERCENT = re.compile(rf" ?(?:-|–|to|and|or) ?[\d.]{{1,30}}{_PERCENT}")
_LIST_NUMBER = re.compile(r"^[ \t*#>]*+(?:(?i:step) )?\d{1,2}[.):](?=[ *])", re.MULTILINE)
# These are as often pronouns or figures of speech, so they vouch for a number but state none.
_VAGUE = re.compile(
    r"(?<![\w-])(?:one|first|second|third|(?:hundred|thousand|million|billion)s)\b"
    r"(?![ -](?:hundred|thousand|million|billion|dozen|per ?cent|half|third|quarter|and a half))"
    r"(?<!hundred one)(?<!ty one)(?<!hundred and one)(?<!point one)",
    re.IGNORECASE,
)
_IDIOMS: dict[str, list[Hashable]] = {
    "once": [1],
    "single": [1],
    "twice": [2],
    "double": [2],
    "both": [2],
    "couple": [2],
    "pair": [2],
    "triple": [3],
    "decade": [10],
    "century": [100],
    "half": [Fraction(1, 2), 30],
    "third": [Fraction(1, 3)],
    "quarter": [Fraction(1, 4), 15],
}


def read_numbers(text: str, reading: Reading) -> None:
    text = _LIST_NUMBER.sub(" ", text)
    spelled = _in_digits(_VAGUE.sub("_", text))
    for match in _NUMBER.finditer(spelled):
        reading.state("number", match[0], *_meanings(match))
    for match in _NUMBER.finditer(_in_digits(text)):
        reading.vouched.update(*_meanings(match))
    for word in _IDIOMS.keys() & set(re.findall(r"\w+", text.lower())):
        reading.vouched.update(_IDIOMS[word])


def _in_digits(text: str) -> str:
    text = re.sub(r"(?i)\b(?:a|one) dozen\b", "12", text.replace("\u2044", "/"))
    text = re.sub(r"(?<=[a-z])-(?=third|quarter|half|fifths|fourths|eighths|tenths)", " ", text)
    # Line by line, since a number does not run on into the next.
    return "\n".join(alpha2digit(line, "en", 0) for line in text.split("\n"))


def _meanings(match: re.Match[str]) -> list[set[Hashable]]:
    value = Fraction(match["digits"].replace(",", ""))
    if part := match["part"]:
        value /= int(part[0]) if part[0].isdigit() else _PARTS.get(part, 4)
    value = value / int(match["below"] or 1) + (Fraction(1, 2) if match["half"] else 0)
    value *= _SCALES.get(match["scale"], 1) * _SUFFIXES.get(match["suffix"], 1)
    value *= -1 if match["minus"] else 1
    if match["percent"] or _RANGE_TO_PERCENT.match(match.string, match.end()):
        return [{("percent", value)}]
    if match["below"]:  # "24/7" is no fraction
        return [{value}, {Fraction(match["digits"].replace(",", "")), int(match["below"])}]
    return [{value}]
