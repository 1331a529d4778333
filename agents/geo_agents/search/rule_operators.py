"""How an edit rule mutates, and how two are crossed."""

from collections.abc import Iterable
from typing import cast

from geo_env.strategies import EditRule, Genotype
from geo_env.strategies.edit_rule import LEANINGS, Preference

MAX_PREFERENCES = 4


def _rule(genotype: Genotype) -> EditRule:
    return cast(EditRule, genotype.edit)


def _preferring(parent: Genotype, preferences: Iterable[str]) -> Genotype:
    """Of two preferences about one feature, the later holds."""
    kept = tuple({LEANINGS[name].feature: cast(Preference, name) for name in preferences}.values())
    if not 0 < len(kept) <= MAX_PREFERENCES:
        return parent
    rule = EditRule(operation=_rule(parent).operation, prefers=kept)
    return parent.model_copy(update={"edit": rule})


def prefer(parent: Genotype, mate: Genotype, value: str) -> Genotype:
    return _preferring(parent, (*_rule(parent).prefers, value))


def forget(parent: Genotype, mate: Genotype, value: str) -> Genotype:
    return _preferring(parent, (name for name in _rule(parent).prefers if name != value))


def reverse(parent: Genotype, mate: Genotype, value: str) -> Genotype:
    """What makes a fact worth adding makes a sentence worth keeping."""
    rule, names = _rule(parent), {leaning: name for name, leaning in LEANINGS.items()}
    opposites = (LEANINGS[name]._replace(sign=-LEANINGS[name].sign) for name in rule.prefers)
    other = EditRule(operation="drop" if rule.operation == "add" else "add")
    child = parent.model_copy(update={"edit": other})
    return _preferring(child, (names[leaning] for leaning in opposites))


def unite(parent: Genotype, mate: Genotype, value: str) -> Genotype:
    theirs = mate.edit.prefers if mate.edit else ()
    return _preferring(parent, (*theirs, *_rule(parent).prefers))
