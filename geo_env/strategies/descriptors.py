"""The 12 behavioural descriptors that place a genotype in a MAP-Elites cell (A.1.6)."""

from bisect import bisect_left
from typing import NamedTuple

from geo_env.strategies.edit_rule import FEATURES, LEANINGS
from geo_env.strategies.genotype import Genotype, Tone


class Descriptors(NamedTuple):
    """The twelve properties of a strategy that decide its cell in the archive."""

    strategy_type: str
    output_schema: str
    has_self_check: bool
    has_reasoning: bool
    has_conflict_res: bool
    use_code_block: bool
    has_prelude: bool
    has_post_check: bool
    tone_bucket: str
    constraint_strength: int
    """This is 0, 1, 2 or 3, for no rules, 1 or 2, 3 or 4, and more."""
    length_policy: str
    reasoning_steps_bucket: int
    """This is 0, 1 or 2, for no steps, 1 or 2, and more."""


def describe(genotype: Genotype) -> Descriptors:
    """Return the descriptors of a genotype, which decide its cell in the archive.

    An edit rule's type is its operation, and its schema is the features that it looks at.
    """
    kind, schema = genotype.strategy_type, str(genotype.format.output_schema)
    if rule := genotype.edit:
        kind, schema = rule.operation, "+".join(FEATURES[LEANINGS[p].feature] for p in rule.prefers)
    reasoning, layout = genotype.reasoning, genotype.format
    return Descriptors(
        strategy_type=kind,
        output_schema=schema,
        has_self_check=reasoning.self_check,
        has_reasoning=bool(reasoning.steps),
        has_conflict_res=reasoning.conflict_resolution is not None,
        use_code_block=layout.code_block,
        has_prelude=layout.prelude is not None,
        has_post_check=layout.post_check is not None,
        tone_bucket=_tone_bucket(genotype.tone),
        constraint_strength=bisect_left((0, 2, 4), len(genotype.constraints.rules)),
        length_policy=genotype.constraints.length,
        reasoning_steps_bucket=bisect_left((0, 2), len(reasoning.steps)),
    )


def _tone_bucket(tone: Tone) -> str:
    traits = {
        "assertive": tone.assertive,
        "technical": tone.technicality == "high",
        "simple": tone.simple or tone.technicality == "low",
    }
    active = [name for name, present in traits.items() if present]
    return "mixed" if len(active) > 1 else next(iter(active), "neutral")
