"""Read the archive that the AgenticGEO authors released, as strategies of ours."""

from collections.abc import Mapping
from typing import Any

from geo_env.strategies.strategy import Strategy

_SCOPES = {"wording_only": "wording", "sentence_level": "sentences", "full_text": "whole"}
_SCHEMAS = {
    "direct_text": "prose",
    "list": "bullets",
    "plan_then_text": "plan_then_text",
    "prelude_then_text": "plan_then_text",
}
_TECHNICALITY = {"low": "low", "mid": "medium", "high": "high"}
_LENGTHS = ("same", "free", "shorter", "longer")
_STYLE_FLAGS = {"rare_words": "rich in rare words", "engaging": "engaging"}


def is_released(document: Any) -> bool:
    return isinstance(document, dict) and "format" not in document and "strategies" in document


def released_strategies(document: Mapping[str, Any]) -> tuple[Strategy, ...]:
    """From the best score down. Their genes go through our prompt, as every strategy's do."""
    entries = sorted(document["strategies"], key=lambda entry: -entry["scores"]["total_score"])
    strategies = {
        (s := _strategy(entry["genotype"], entry["genotype_id"])).id: s for entry in entries
    }
    if not strategies:
        raise ValueError("it lists no strategy")
    return tuple(strategies.values())


def _strategy(genes: Mapping[str, Any], their_id: str) -> Strategy:
    instruction, constraint = genes["instruction"], genes["constraint"]
    reasoning, layout, tone = genes["reasoning"], genes["format"], genes["tone"]
    rules, length = list(constraint["items"]), constraint["length_policy"]
    if length not in _LENGTHS:
        rules, length = [*rules, f"Length of the new text: {length}"], "free"
    if constraint["structure_strict"]:
        rules.append("Leave the paragraphs and lists where they are")
    genotype = {
        "strategy_type": genes["strategy_type"],
        "instruction": {
            "goal": instruction["goal"],
            "role": instruction["role"] or None,
            "scope": _SCOPES[instruction["scope"]],
        },
        "constraints": {
            "rules": rules,
            "length": length,
            "no_fabrication": constraint["no_fabrication"],
        },
        "reasoning": {
            "steps": reasoning["steps"],
            "self_check": reasoning["has_self_check"],
            "conflict_resolution": reasoning["conflict_resolution"] or None,
        },
        "format": {
            "output_schema": _SCHEMAS[layout["output_schema"]],
            "code_block": layout["use_code_block"],
            "prelude": layout["prelude"] or None,
            "post_check": layout["post_check"] or None,
        },
        "tone": {
            "style": [*tone["style"], *(word for flag, word in _STYLE_FLAGS.items() if tone[flag])],
            "assertive": tone["assertive"],
            "technicality": _TECHNICALITY[tone["technical_density"]],
            "simple": tone["simple_language"],
        },
    }
    lineage = {
        "parents": genes.get("parent_ids", ()),
        "operators": genes.get("operators_applied", ()),
        "generation": genes.get("generation", 0),
    }
    name = f"{genes['strategy_type']}_{their_id[:6]}"
    return Strategy.model_validate({"name": name, "genotype": genotype, "lineage": lineage})
