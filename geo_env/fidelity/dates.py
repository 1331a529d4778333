"""Dates by their value, in English and numeric spellings."""

import re
from collections.abc import Hashable
from itertools import product

from text_to_num import alpha2digit

from geo_env.fidelity.facts import Reading

_MONTHS = "January February March April May June July August September October November December"
_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS.split(), start=1)}
_MONTH = rf"(?P<month>{_MONTHS.replace(' ', '|')}|(?:{'|'.join(_NUMBERS)}|Sept)\b\.?)(?![a-z])"
_UNIT = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth"
_DAY = rf"(?:[0-3]?\d(?:st|nd|rd|th)?|(?:twenty|thirty)[- ](?:{_UNIT})|{_UNIT}|t[a-z]{{2,8}}th)"
_NAMED = re.compile(
    rf"\b(?:(?P<before>{_DAY}) (?:of )?)?{_MONTH}"
    rf"(?(before)|(?: (?:the )?(?P<after>{_DAY})\b(?![.,]\d))?)(?:,? (?:of )?(?P<year>\d{{4}})\b)?"
)
_ISO = re.compile(r"\b(\d{4})[-/]([01]?\d)[-/]([0-3]?\d)\b")
_NUMERIC = re.compile(r"(?<![\d.])([0-3]?\d)([/.-])([0-3]?\d)\2(\d{4})\b")
_WEEKDAY = re.compile(r"\b((?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day)s?\b")
_OPENS_SENTENCE = re.compile(r"(?:\A|[.!?\n])[\s\"*_]*\Z")

Date = tuple[int | None, int, int | None]  # year, month and day


def read_dates(text: str, reading: Reading) -> str:
    """Returns the text without them."""

    def state(match: re.Match[str], *dates: Date) -> str:
        reading.state("date", match[0], *(_keys(date) for date in dates))
        return " _ "

    def named(match: re.Match[str]) -> str:
        day = re.match(r"\d+", alpha2digit(match["before"] or match["after"] or "", "en", 0))
        name, year = match["month"], int(match["year"]) if match["year"] else None
        opens = _OPENS_SENTENCE.search(match.string[max(0, match.start() - 8) : match.start()])
        if not (day or year) and (name not in _MONTHS.split() or (name == "May" and opens)):
            return match[0]
        return state(match, (year, _NUMBERS[name[:3]], int(day[0]) if day else None))

    def numeric(match: re.Match[str]) -> str:
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        return state(match, (year, first, second), (year, second, first))

    def weekday(match: re.Match[str]) -> str:
        reading.state("date", match[0], {match[1]})
        return " _ "

    text = _ISO.sub(lambda match: state(match, (int(match[1]), int(match[2]), int(match[3]))), text)
    return _WEEKDAY.sub(weekday, _NAMED.sub(named, _NUMERIC.sub(numeric, text)))


def _keys(date: Date) -> set[Hashable]:
    """The date, every vaguer one that it implies, and its year and day as plain numbers."""
    year, month, day = date
    keys: set[Hashable] = {("date", y, month, d) for y, d in product((year, None), (day, None))}
    return keys | {number for number in (year, day) if number}
