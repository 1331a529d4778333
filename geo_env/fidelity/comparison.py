"""The facts that a rewrite added, and those that it dropped."""

import re
import unicodedata
from collections.abc import Hashable
from functools import lru_cache

from geo_env.fidelity.dates import read_dates
from geo_env.fidelity.facts import Fact, Reading
from geo_env.fidelity.numbers import read_numbers
from geo_env.fidelity.references import read_quotations, read_sources, read_urls

Facts = tuple[Fact, ...]


def compare_facts(original: str, rewrite: str, known: str = "") -> tuple[Facts, Facts]:
    """Return the facts that a rewrite adds, and those that it drops.

    A fact that `known` states does not count as added.
    """
    before, after = _read(original), _read(rewrite)
    return _lacking(after, before.vouched | _read(known).vouched), _lacking(before, after.vouched)


def _lacking(reading: Reading, vouched: set[Hashable]) -> Facts:
    found = (fact for fact, meanings in reading.stated if not any(m <= vouched for m in meanings))
    return tuple(dict.fromkeys(found))


@lru_cache(maxsize=16)  # one original meets every rewrite
def _read(text: str) -> Reading:
    reading = Reading()
    # Apart from its neighbour, or "1½" would become "11/2".
    text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text))
    read_quotations(text, reading)
    text = read_dates(read_urls(text, reading), reading)
    read_numbers(text, reading)
    read_sources(text, reading)
    return reading
