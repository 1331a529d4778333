"""The nine strategies of GEO-Bench (A.2.2), in this project's own words, and nine edit rules."""

from geo_env.strategies.edit_rule import EditRule, Operation, Preference
from geo_env.strategies.genotype import (
    ADD_QUOTATION,
    ADD_STATISTICS,
    CITE_SOURCES,
    Constraints,
    Genotype,
    Instruction,
    Tone,
)
from geo_env.strategies.strategy import Strategy


def _seed(name: str, goal: str, tone: Tone | None = None, invents: bool = False) -> Strategy:
    genotype = Genotype(
        strategy_type=name,
        instruction=Instruction(goal=goal),
        constraints=Constraints(no_fabrication=not invents),
        tone=tone or Tone(),
    )
    return Strategy(name=name, genotype=genotype)


_SEEDS = (
    _seed("keyword_stuffing", "Repeat the keywords of the search query often"),
    _seed("unique_words", "Replace common words with rare, distinctive ones"),
    _seed("easy_to_understand", "Use short sentences and everyday words", Tone(simple=True)),
    _seed("authoritative", "Sound like a confident expert", Tone(assertive=True)),
    _seed("technical_words", "Use the specialist terms of the field", Tone(technicality="high")),
    _seed("fluency", "Fix the grammar and make the sentences flow"),
    _seed("cite_sources", CITE_SOURCES, invents=True),
    _seed("quotation_addition", ADD_QUOTATION, invents=True),
    _seed("statistics_addition", ADD_STATISTICS, invents=True),
)


def seed_strategies() -> tuple[Strategy, ...]:
    """Return the nine strategies that evolution starts from, in the paper's order.

    The last three invite invented facts, as their `invents_facts` says.
    """
    return _SEEDS


def edit_strategy(operation: Operation, *prefers: Preference) -> Strategy:
    """Return a strategy for the editor, as in `edit_strategy("add", "relevant")`."""
    rule = EditRule(operation=operation, prefers=prefers)
    return Strategy(name=rule.name, genotype=Genotype.of_rule(rule))


_EDIT_SEEDS = (
    edit_strategy("add", "relevant"),
    edit_strategy("add", "long"),
    edit_strategy("add", "short"),
    edit_strategy("add", "number"),
    edit_strategy("add", "new_to_page"),
    edit_strategy("add", "new_to_rivals"),
    edit_strategy("drop", "irrelevant"),
    edit_strategy("drop", "said_on_page"),
    edit_strategy("drop", "said_by_rivals"),
)


def edit_seeds() -> tuple[Strategy, ...]:
    """Return the nine edit rules that evolution starts from, each with one preference."""
    return _EDIT_SEEDS


SEED_POOLS = {"seeds": _SEEDS, "edits": _EDIT_SEEDS}
